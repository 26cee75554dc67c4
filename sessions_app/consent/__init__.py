"""Asking the owner before a risky tool call, and their standing answers."""
