"""Scripts that the project's own Python runs. That may be any Python 3, and it cannot import this package."""
