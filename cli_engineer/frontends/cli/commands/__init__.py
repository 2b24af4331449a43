"""What each command does. `app.py` declares them."""
