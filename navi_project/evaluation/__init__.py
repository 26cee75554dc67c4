"""Scores the dispatcher's model on events whose right routing is known."""
