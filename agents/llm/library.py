"""Imports litellm, here only and only when needed, and makes it quiet, offline and cheap."""

import functools
import logging
import os
import pkgutil
import threading
import warnings
from typing import Any

# Work for callbacks that navi does not have: each reply is priced several times, and an event
# loop is started to report it. That is nearly half of a call's CPU, and no switch turns it off.
# Since these names are litellm's internals, pyproject.toml pins it to one minor version.
STUBBED = {
    "litellm.litellm_core_utils.litellm_logging:Logging": (
        "response_cost_calculator",
        "success_handler",
        "stream_end_success_handler",
        "failure_handler",
        # A stream's finalizer sets context variables through this. Python 3.11 can crash if the
        # collector runs such a finalizer while its thread is setting another context variable.
        "_restore_correlation_context",
    ),
    "litellm._service_logger:ServiceLogging": ("service_success_hook",),
}
SWITCHES = ("disable_token_counter", "disable_streaming_logging", "suppress_debug_info")

_loading = threading.Lock()


def load() -> Any:
    """Import litellm, which takes seconds. Call it early to spare the first reply the wait."""
    with _loading:
        return _import_litellm()


@functools.cache
def _import_litellm() -> Any:
    # Without these, it downloads price lists and tokenizers, and reads a .env file.
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    import litellm

    for name in SWITCHES:
        _replace(litellm, name, True)
    for owner, names in STUBBED.items():
        for name in names:
            _replace(pkgutil.resolve_name(owner), name, lambda *args, **kwargs: None)
    # A tokenizer's whole vocabulary, which it reads only while it is imported.
    _replace(litellm.utils, "json_data", None)
    # Its log lines quote providers' answers, keys included.
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", "Pydantic serializer warnings|Item .* on TypedDict class")
    warnings.filterwarnings("ignore", module="litellm")
    return litellm


def _replace(owner: Any, name: str, value: Any) -> None:
    """A name that litellm has dropped is not made anew, so that a test can notice its absence."""
    if hasattr(owner, name):
        setattr(owner, name, value)
