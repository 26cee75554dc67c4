"""Targets: the addresses at which senders deliver a workspace's events."""
