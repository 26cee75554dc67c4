"""The limits that hold events back, and what their owner can do about held events."""
