"""`verify --hook`, which has Claude Code or Codex prove its change before it stops."""
