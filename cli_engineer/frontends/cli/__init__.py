"""The command line. `app.py` declares the commands, `commands/` carries them out, and the rest shows and asks."""
