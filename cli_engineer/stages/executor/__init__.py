"""The standard executor.

`schedule` decides which steps run side by side, and hands each to a worker. The standard `worker` holds the step's
conversation: `prompt` makes what it is told, and the `writer` acts on what the model says.
"""
