"""What a model can call: the built-in tools, the caller's own functions, and the tools of MCP servers."""
