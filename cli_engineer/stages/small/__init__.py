"""The stages for a model of a few billion parameters.

Such a model cannot follow the block format, learns little from error messages, and cannot judge code. So each step
is one file, its reply is started for it, it writes fresh drafts until one passes, and only checks decide the result.
"""
