"""A run's life, around the loop.

`driver` starts and resumes a run, `active_run` drives it, `conclusion` makes its result, and `delivery/` hands it over.
`store/` keeps it, `views/` reads it, and `undo` and `replay` act on it. `attempts`, `chat/` and `batch/` start many.
"""
