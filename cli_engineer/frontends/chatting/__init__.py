"""What the terminal's chat and an editor's have in common."""
