"""Real servers on loopback for tests to talk to, each started by a context manager."""
