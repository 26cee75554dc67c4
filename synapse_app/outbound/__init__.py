"""Where a result is announced: to the user, and to the hub."""
