"""Where an event is reacted to. `steps` reads from the gate to the run, in order."""

from synapse_app.reactions.steps import react

__all__ = ["react"]
