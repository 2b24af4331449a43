"""A conversation that remembers, and that starts runs."""
