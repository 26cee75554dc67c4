"""Search over a user's events, receipts and conversations."""
