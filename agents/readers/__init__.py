"""Turns untrusted bytes into text."""
