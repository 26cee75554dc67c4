"""How drf-spectacular writes the OpenAPI schema."""

from typing import Any

SETTINGS: dict[str, Any] = {"TITLE": "navi", "COMPONENT_SPLIT_REQUEST": True}
