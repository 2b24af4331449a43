"""Finds out what commands and checks have changed, even after a crash."""
