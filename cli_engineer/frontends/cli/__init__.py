"""The terminal. Nothing else imports this package, or prints."""
