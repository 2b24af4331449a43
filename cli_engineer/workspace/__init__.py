"""The project on disk: its files, git, copies of it, the `commands/` that run in it, and the `context/` for a model."""
