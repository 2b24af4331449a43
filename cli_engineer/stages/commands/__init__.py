"""The `run_command` tool. A step's commands run in the workspace, and the planner's and the reviewer's in a copy."""
