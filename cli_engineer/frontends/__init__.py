"""The ways in: the terminal and the library. Nothing else prints or asks."""
