"""Programs that run in the project's own Python, and so use nothing but the standard library."""
