"""The terminal's chat. `plain` works anywhere, and `live` adds what a terminal that can be redrawn allows."""
