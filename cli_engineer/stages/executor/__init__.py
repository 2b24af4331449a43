"""The standard executor.

`schedule` decides which steps run side by side, and hands each to a worker. The standard `worker` holds one
conversation for the step: `replies` acts on what the model says, `writer` lands its files, and `commands` runs its
commands. `locks` keeps the steps out of each other's way.
"""
