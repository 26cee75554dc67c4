"""Turns untrusted bytes into text.

Call `mail.read` or `web_pages.as_text`. Both have the parsing done in a child process, which
`bounded` limits in time and memory.
"""
