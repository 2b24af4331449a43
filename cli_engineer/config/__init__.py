"""Settings, where they come from, and which of them a file that was only found may set."""
