"""The terminal while work is going on in it: output scrolls up, and the user can type meanwhile.

The `inbox` decides what a typed line is for. It is fed by the `live` screen, or by the `plain` one where nothing can
be redrawn.
"""
