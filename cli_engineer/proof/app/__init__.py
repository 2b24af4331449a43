"""Tries a project as its owner would: installs it, builds it, starts it, and looks at its pages.

The starter, the browser and the scenarios run inside the sandbox, as each sandbox has a network of its own.
"""
