"""Mutation testing of the changed lines.

`mutants.py` makes a mutant, such as `dates.py:3` with `<` for `<=`. `runner.py` chooses it, has the CheckExecutor run
the tests on it in the scratch copy, and names the outcome: killed, survived or invalid.
"""
