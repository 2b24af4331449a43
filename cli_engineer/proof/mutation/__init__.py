"""Mutation testing of the changed lines.

`logic.py` says which of them anybody should test, and `mutants.py` breaks those, as with `<` for `<=` at `dates.py:3`.
`runner.py` runs the tests that reach a mutant and names its outcome, by `resident.py` if it can. `probe.py` chooses
the mutants to try, and gives each line its status.
"""
