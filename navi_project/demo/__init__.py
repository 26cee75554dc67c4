"""`navi demo`: the real server on throw-away data, and a tour of what it does with events."""
