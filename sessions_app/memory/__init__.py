"""Notes: the short lasting facts that every later run reads."""
