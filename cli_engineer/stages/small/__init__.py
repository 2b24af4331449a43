"""The small-model profile: the same loop, with the stages cut down to what a model of a few billion parameters can do.

Such a model cannot follow the block format, learns little from error messages, and cannot judge code.
So each step is one whole file, its reply is started for it, a failure gets a fresh sample rather than a repair,
and only checks gate the result.
"""
