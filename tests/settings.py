"""The real settings, read from an environment that holds nothing of the developer's own."""

import atexit
import os
import shutil
import tempfile

from navi_project.server import process

for name in [*os.environ]:
    if name.startswith(("NAVI_", "SYNAPSE_")) and not name.startswith("NAVI_TEST_"):
        del os.environ[name]

process.collect_rarely()
data_dir = tempfile.mkdtemp(prefix="navi-tests-")
atexit.register(shutil.rmtree, data_dir, ignore_errors=True)
os.environ.update(
    NAVI_ENV_FILE=os.devnull,
    NAVI_DATA_DIR=data_dir,
    NAVI_TELEGRAM_API_BASE="http://telegram.invalid",  # a test that wants a Bot API runs one
    SECRET_KEY="a key for tests only",
    DATABASE_URL=os.environ.get("NAVI_TEST_DATABASE_URL", ""),
    REDIS_URL=os.environ.get("NAVI_TEST_REDIS_URL", ""),
)

from navi_project.settings import *  # noqa: E402, F403
from navi_project.settings import (  # noqa: E402
    CHANNEL_LAYERS,
    DATABASE_URL,
    DATABASES,
    MIDDLEWARE,
    REDIS_URL,
)

# It would index the static files for each test client, and start an event loop for each request.
# The live processes keep it, and the browser gets its files from them.
MIDDLEWARE.remove("servestatic.middleware.ServeStaticMiddleware")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# A file, so that threads share it as they do in production; a name of its own for each process.
DATABASES["default"]["TEST"] = {
    "NAME": f"navi_test_{os.getpid()}" if DATABASE_URL else f"{data_dir}/navi.sqlite3"
}
if REDIS_URL:
    CHANNEL_LAYERS["default"]["CONFIG"]["prefix"] = f"navi-test-{os.getpid()}"
if DATABASE_URL:
    # A test runs inside one transaction, which may well be idle for longer than a lease.
    DATABASES["default"]["TRANSACTION_TIMEOUTS"] = {}
