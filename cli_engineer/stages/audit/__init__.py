"""The stages of `review` and `security`."""
