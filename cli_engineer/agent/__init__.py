"""One conversation with a model: its turns, its context window, its prompts and its tools. The stages all use this."""
