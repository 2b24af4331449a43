"""The frozen records that pass between the parts. Most are stored in journals, so their fields keep their names."""
