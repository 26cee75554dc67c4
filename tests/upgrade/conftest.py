import pytest

from tests.upgrade.release import COMMITS, Release, extract


@pytest.fixture(scope="session", params=COMMITS)
def release(request, tmp_path_factory):
    folder = extract(COMMITS[request.param], tmp_path_factory.mktemp("release"))
    return Release(request.param, folder)
