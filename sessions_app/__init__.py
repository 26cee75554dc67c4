"""Accounts, sessions and the runs inside them. Nothing here knows Synapse."""
