"""Skips that a person should look at, and what comes of their answers."""
