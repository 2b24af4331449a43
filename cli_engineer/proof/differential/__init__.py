"""Runs two versions of the code on the same calls, with no model.

`functions.py` finds what can be called, and `runner.py` records the tests' calls and makes them again. `inputs.py`
varies them, `comparison.py` confirms where two versions differ, and `probe.py` says what that means for the verdict.
"""
