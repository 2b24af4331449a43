"""Sets up what a project's tests need, outside the user's tree and reaching only package indexes.

The `preparer` decides which environments are needed. A `job` says what one is made from, `making` makes it, and the
`store` keeps it. A `recipe` takes the place of the toolchains' rules where those fail. `readiness` says what is
lacking without doing any of that.
"""
