"""What a user has chosen: settings, permissions and instructions to begin with."""
