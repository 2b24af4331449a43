"""Reads source code with its grammar: what has really changed, where to leave marks, and how to break it."""
