"""Trying draft instructions and rules on stored events, with no effect but model calls."""
