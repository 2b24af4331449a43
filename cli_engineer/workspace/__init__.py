"""The project on disk: its files, its outline, and commands run inside it."""
