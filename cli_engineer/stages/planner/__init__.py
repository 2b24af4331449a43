"""The standard planner, the reader of its replies, and the user's say in any planner's plan."""
