"""What "ready" rests on: finding checks, running them, and deciding what their results show. No model is asked."""
