"""From blocks in a reply to files on disk, and back again.

A reply is parsed (`blocks`), checked (`validation`, with `edits` and `loss`), written (`landing`) and recorded
(`changelog`, `manifest`). `watcher` records what commands change, and `restoring` takes changes back.
`ArtifactManager` holds these parts together.
"""
