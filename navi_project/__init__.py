"""Wiring: settings, URLs and the processes."""
