"""The embedded model: chosen for the machine, downloaded once, and served on loopback."""
