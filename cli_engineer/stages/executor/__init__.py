"""The standard executor.

`schedule` decides which steps run side by side, and hands each to a worker. The standard `worker` holds the
step's conversation: `prompt` and `handover` make what it is told, `replies` acts on what the model says, `writer` lands
its files, and `commands` runs its commands. `locks` keeps the steps out of each other's way.
"""
