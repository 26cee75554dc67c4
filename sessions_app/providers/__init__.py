"""The models and profiles that this installation offers, and whether the models work."""
