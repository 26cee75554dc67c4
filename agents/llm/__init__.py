"""Calls a model of any provider, through litellm."""

from agents.llm.completion import complete
from agents.llm.library import load
from agents.llm.listings import DEFAULT_WINDOW, price, window_of
from agents.llm.model import Model
from agents.llm.model_errors import ModelError

__all__ = ["DEFAULT_WINDOW", "Model", "ModelError", "complete", "load", "price", "window_of"]
