"""Wires the parts together and drives a run from its first event to its result."""
