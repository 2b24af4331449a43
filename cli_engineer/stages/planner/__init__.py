"""The standard planner, the reader of its replies, the repairs that need no plan, and the user's say in a plan."""
