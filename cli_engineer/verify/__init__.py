"""What "ready" rests on: finding checks, running them, and deciding what their results prove."""
