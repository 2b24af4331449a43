"""What every other part builds on: frozen records, the event bus, and small helpers for text and storage."""
