"""Talking to models: adapters behind one protocol, one retry policy, tokens and prices."""
