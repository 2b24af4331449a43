"""The standard reviewer."""
