"""The floor of a reaction: just its two litellm calls. Run with the model's URL; prints a rate."""

import os
import sys
import time
from importlib import import_module

REACTIONS = 300

os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
litellm = import_module("litellm")


def react() -> None:
    for system in ("Route the event. " * 120, "Handle the event. " * 120):
        litellm.completion(
            model="openai/scripted",
            api_base=sys.argv[1],
            api_key="scripted",
            messages=[
                {"role": "system", "content": system},
                {"role": "user", "content": "Due on Friday. " * 30},
            ],
        )


react()
started = time.perf_counter()
for _ in range(REACTIONS):
    react()
print(REACTIONS / (time.perf_counter() - started))
