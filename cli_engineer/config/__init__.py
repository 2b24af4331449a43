"""Settings, where they come from, keys, and which settings a file that was only found may set."""
