"""The standard reviewer, the reader of its replies, and the division of a large change into parts."""
