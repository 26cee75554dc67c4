"""Accounts: making and removing them, their tokens and keys, and what they spend."""
