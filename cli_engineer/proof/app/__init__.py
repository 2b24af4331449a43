"""Tries a project as its owner would: installs it, builds it, starts it, and looks at its pages.

`starter.py` and `browser.py` run inside the sandbox, beside the project, as each sandbox has a network of its own.
"""
