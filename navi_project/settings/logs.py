"""Structured logs: readable lines on a terminal, JSON lines anywhere else."""

import logging
import sys
from typing import Any

import structlog
from django.core.exceptions import ImproperlyConfigured

# Below these levels they log URLs, which can hold a bot token, or say nothing of use.
QUIET = dict.fromkeys(
    (
        *("asyncssh", "axes", "celery", "daphne", "httpcore", "httpx", "httpx2", "mcp"),
        *("slack_sdk", "urllib3"),
    ),
    "WARNING",
) | dict.fromkeys(("django.request", "LiteLLM", "openai"), "ERROR")


def configure(*, level: str, style: str) -> dict[str, Any]:
    """Set structlog up, and return Django's LOGGING."""
    if level not in logging.getLevelNamesMapping():
        raise ImproperlyConfigured("NAVI_LOG_LEVEL must be DEBUG, INFO, WARNING or ERROR.")
    if style not in ("", "json", "console"):
        raise ImproperlyConfigured("NAVI_LOG_FORMAT must be json or console.")
    terminal = sys.stderr.isatty()
    renderer = (
        structlog.dev.ConsoleRenderer(colors=terminal, repr_native_str=True)
        if style == "console" or (terminal and not style)
        else structlog.processors.JSONRenderer()
    )
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks: richer ones print local variables, and so secrets.
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *stamps,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "structured": {
                "()": structlog.stdlib.ProcessorFormatter,
                "processor": renderer,
                "foreign_pre_chain": stamps,
            }
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "structured"}},
        "root": {"handlers": ["stderr"], "level": level},
        "loggers": {"django": {"handlers": []}}
        | {name: {"level": at} for name, at in QUIET.items()},
    }
