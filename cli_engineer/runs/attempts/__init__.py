"""`--attempts`: independent tries at one task, of which one is applied.

Each attempt is a whole run, with a folder inside the run's own and a working copy of the run's workspace.
"""
