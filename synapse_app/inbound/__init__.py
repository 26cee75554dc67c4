"""Where an event is received: verified, stored once, and acknowledged."""
