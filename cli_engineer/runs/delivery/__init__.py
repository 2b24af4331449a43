"""Where a run's changes go: to a branch, into a commit, or out of the run's folder."""
