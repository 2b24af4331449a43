"""Ways of reading a run's events."""
