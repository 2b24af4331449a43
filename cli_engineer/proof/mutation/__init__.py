"""Mutation testing of the changed lines. `mutants.py` makes the mutants, and `runner.py` runs and judges them."""
