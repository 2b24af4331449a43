"""The chat for an editor, over the Agent Client Protocol.

The `server` answers the editor's requests. Each `session` is a Chat, whose events become `updates`.
"""
