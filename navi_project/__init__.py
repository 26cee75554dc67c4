"""Wiring: settings, URLs and the processes."""

__version__ = "0.3.0"
