"""Live updates: `stream` sends frames, and the WebSockets pass them on."""
