"""The command line. `app.py` declares the commands, `commands/` carries them out, and `ui/` shows and asks."""
