"""Deciding what an event deserves: by rule, or by asking the dispatcher."""
