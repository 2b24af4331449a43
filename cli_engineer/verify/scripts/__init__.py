"""Scripts that the project's own Python runs. They cannot import this package."""
