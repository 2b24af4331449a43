"""Finds checks and runs them: once in `runner`, on any version in `executor`, and before and after in `comparison`."""
