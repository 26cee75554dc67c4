"""Keeping an installation healthy: checks, metrics and pruning."""
