"""The stages that `loop.py` has protocols for, and the Interpreter, which makes the Task before the loop starts.

`planner/`, `executor/` and `reviewer/` hold the standard stages, and the standard verifier is in `proof/`.
`small/` and `audit/` implement the same protocols in other ways. `wiring.py` chooses among them.
"""
