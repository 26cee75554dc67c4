"""Targets: the addresses at which senders deliver a user's events."""
