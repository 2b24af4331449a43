"""The stages of `review` and `security`, which read a project of any size, or one change, and write a report.

No check applies to a report. The usual reviewer judges it.
"""
