"""From blocks in a reply to files on disk, and back again."""
