import os
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path
from random import Random

import pytest

from tests.faults.installation import Installation
from tests.servers.postgres import INITDB

LOG_LINES_SHOWN = 150


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever here is not part of the short run belongs to the long one."""
    for item in items:
        if item.path.parent == Path(__file__).parent and not item.get_closest_marker("faults"):
            item.add_marker(pytest.mark.chaos)


@pytest.fixture(scope="package")
def installations():
    # A job in a shell's background ignores Ctrl-C, and navi's processes would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with ExitStack() as cleanup:
        yield {}, cleanup


@pytest.fixture
def install(installations, request):
    """Gives the installation of a shape. Scenarios share it, until one of them fails."""
    made, cleanup = installations
    failures = request.session.testsfailed

    def get(shape):
        if shape == "cluster" and not (INITDB and shutil.which("redis-server")):
            pytest.skip("A cluster needs PostgreSQL's initdb and redis-server.")
        if shape not in made:
            made[shape] = cleanup.enter_context(Installation(shape))
        return made[shape]

    yield get
    if request.session.testsfailed > failures:
        for navi in made.values():
            print(
                f"The {navi.shape} log:", *navi.stack.log.splitlines()[-LOG_LINES_SHOWN:], sep="\n"
            )
        made.clear()
        cleanup.close()


@pytest.fixture(params=["embedded", "cluster"])
def navi(install, request):
    return install(request.param)


@pytest.fixture
def cluster(install):
    return install("cluster")


@pytest.fixture
def random():
    return Random(os.environ.get("NAVI_TEST_SEED", "navi"))
