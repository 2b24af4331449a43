"""What is known about each ecosystem, one module for each.

To add one, add a module here that defines `TOOLCHAIN`. `toolchain.py` explains its fields, and `cmake.py` is a
short example. Nothing else changes: `registry.py` finds the module, and the rest of the package asks the registry.
"""
