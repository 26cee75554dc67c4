"""Rows as the queue: leases on them, the worker that claims them, and its wake-ups."""
