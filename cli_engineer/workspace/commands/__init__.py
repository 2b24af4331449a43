"""`shell` runs commands in a project, and the rest decides what each may do and which variables it gets."""
