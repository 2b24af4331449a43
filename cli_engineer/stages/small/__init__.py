"""The stages for a model of a few billion parameters.

Such a model cannot follow the block format, learns little from error messages, and cannot judge code. So each step
is one whole file, its reply is started for it, a failure gets a fresh sample instead of a repair, and only checks
decide the result.
"""
