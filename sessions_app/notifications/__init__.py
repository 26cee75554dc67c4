"""The inbox, and the copies of a notification that leave navi."""
