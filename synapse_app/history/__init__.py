"""Search over a workspace's events, receipts and conversations."""
