"""Events that time makes, and events that wait for each other."""
