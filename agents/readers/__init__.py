"""Turns untrusted bytes into text.

Call `mail.read`, `web_pages.as_text` or `files.reading.read`. Each has the parsing done in a child
process, which `bounded` limits in time and memory.
"""
