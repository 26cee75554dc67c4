"""Synchronous clients for the services that tools act on.

They raise `ToolError`, or `OutcomeUnknown` when an action was sent and no answer came.
`ssh` and `mcp` load large libraries, so import them where they are used; `configs` is light.
"""
