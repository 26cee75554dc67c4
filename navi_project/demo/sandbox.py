"""Keeps the demo away from the real database, hub and data folder. It runs before the settings."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

# Emptied, not removed: a variable that is set, even to nothing, outranks .env.
EMPTIED = (
    "DATABASE_URL",
    "REDIS_URL",
    "SECRET_KEY",
    "SECRET_KEY_FALLBACKS",
    "NAVI_PUBLIC_URL",
    "SYNAPSE_SOURCE_URL",
    "SYNAPSE_SOURCE_API_KEY",
    "SYNAPSE_SOURCE_NAME",
)

folder: Path | None = None


def enter() -> None:
    """Point this process and its children at a folder that is removed when it exits."""
    global folder
    folder = Path(tempfile.mkdtemp(prefix="navi-demo-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ.update(dict.fromkeys(EMPTIED, ""), NAVI_DATA_DIR=str(folder))
    # The tour is the output; the server's log goes to a file.
    os.environ["NAVI_LOG_LEVEL"] = "WARNING"
