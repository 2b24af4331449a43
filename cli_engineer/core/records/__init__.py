"""The frozen records that pass between the parts. Nothing here does I/O."""
