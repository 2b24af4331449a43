"""Talking to models: providers, adapters behind one protocol, one retry policy, tokens, prices and the budget."""
