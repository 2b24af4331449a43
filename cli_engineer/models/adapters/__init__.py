"""One adapter for each wire format. Each implements `Adapter` in `protocol.py` and sends through a `Transport`."""
