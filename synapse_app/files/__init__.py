"""The files that come with events: their rows, fetching them, and hearing voice notes."""
