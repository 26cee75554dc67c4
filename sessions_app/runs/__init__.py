"""Runs: the agent's work on one turn of a session, with its tool calls."""
