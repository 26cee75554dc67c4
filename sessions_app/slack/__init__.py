"""A workspace's Slack channels, and the way back from them: pairing, presses and the socket."""
