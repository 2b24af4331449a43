"""One conversation with a model: its turns, its context, its prompts and its tools."""
