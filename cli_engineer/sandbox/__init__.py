"""Confines a command with what the operating system offers, and leaves no process of it behind.

A `policy` says what it may touch, and one of the `backends` enforces that. `process` runs it. `supervise`, `host`,
`loopback` and `landlock_exec` are scripts that run around the command. An install reaches its indexes through
the `proxy`.
"""
