"""The agent itself: models, tools, profiles and the loop. Nothing here knows Django."""
