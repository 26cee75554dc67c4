"""The files of sessions and events: their bytes, their rows, and who is shown them."""
