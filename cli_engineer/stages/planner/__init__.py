"""The standard planner, and what can take its place for an iteration: the user's own plan, or a repair."""
