"""The WebSockets, which pass on what `sessions_app.stream` sends."""
