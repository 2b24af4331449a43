"""The standard planner."""
