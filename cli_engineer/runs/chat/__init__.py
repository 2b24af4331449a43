"""A conversation that remembers, does small things itself, and starts runs for the rest.

A `chat` holds one `exchange` for each message. That has its `prompt`, makes small changes as an `edit`, and leaves
larger ones to a run. They share the `state`, whose memory outlasts the process.
"""
