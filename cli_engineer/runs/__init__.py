"""A run's life, around the loop.

`driver` starts and resumes a run, `active_run` drives it, and `conclusion` makes its result. `folder` and `journal`
store it. `undo` and `replay` act on a stored run, and `views/` reads one. `chat/` and `batch/` start many.
"""
