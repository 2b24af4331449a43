"""A run on disk: its folder, its journal, and the `migrations` through which those of earlier releases are read."""
