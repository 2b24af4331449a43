"""The stages of `review` and `security`, which read a project of any size and write one report about it.

No check applies to a report, so their verifier is `NoChecks`. The usual reviewer judges the report.
"""
