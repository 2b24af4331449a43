"""What "verified" rests on. `verification.py` is the place to start. No model is asked anywhere in this package."""
