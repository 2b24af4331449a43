"""The project on disk: its files, its outline, git, and commands run inside it in a sandbox."""
