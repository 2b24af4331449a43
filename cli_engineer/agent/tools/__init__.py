"""What a model can call: the built-in tools, the user's own functions, and MCP servers."""
