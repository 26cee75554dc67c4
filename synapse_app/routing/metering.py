"""Evaluates JMESPath within a budget of steps.

A short expression can double a value again and again, and an event can hold millions of items.
Steps are counted instead of seconds, so that an event is routed alike on any machine.
"""

from collections.abc import Sized
from typing import Any

import jmespath
from jmespath.visitor import TreeInterpreter

MAX_STEPS = 100_000

_CHARACTERS_A_STEP = 200
_ITEMS_A_STEP = 10
_COPYING_NODES = ("multi_select_list", "multi_select_dict", "literal")


class TooCostly(Exception):
    pass


class Meter(TreeInterpreter):
    """All that one meter evaluates shares one budget."""

    def __init__(self) -> None:
        super().__init__()
        self._steps_left = MAX_STEPS

    def search(self, expression: str, value: Any) -> Any:
        return self.visit(jmespath.compile(expression).parsed, value)

    def visit(self, node: dict[str, Any], value: Any) -> Any:
        self._spend(1)
        result = super().visit(node, value)
        if node["type"] in _COPYING_NODES:
            self._weigh_all(result)
        return result

    def visit_function_expression(self, node: dict[str, Any], value: Any) -> Any:
        arguments = [self.weigh(self.visit(child, value)) for child in node["children"]]
        if node["value"] == "join":
            separator, items = arguments
            self._spend(len(separator) * len(items) // _CHARACTERS_A_STEP)
        return self.weigh(self._functions.call_function(node["value"], arguments))

    def weigh(self, value: Any) -> Any:
        """Pay for one pass over the value, and return it."""
        if isinstance(value, Sized):
            per_step = _CHARACTERS_A_STEP if isinstance(value, str) else _ITEMS_A_STEP
            self._spend(len(value) // per_step)
        return value

    def _weigh_all(self, value: Any) -> None:
        pending = [value]
        while pending:
            member = self.weigh(pending.pop())
            if isinstance(member, dict | list):
                self._spend(len(member))
                pending += [*member, *member.values()] if isinstance(member, dict) else member

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooCostly
