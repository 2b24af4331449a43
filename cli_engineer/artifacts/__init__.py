"""From blocks in a reply to files on disk, and back again.

`edits/` turns a reply into changes, `changelog` applies and records them, and `undo` takes them back. The `watcher`
records what commands change. The `manager` holds these parts together.
"""
