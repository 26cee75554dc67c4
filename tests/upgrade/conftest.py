import pytest

from tests.upgrade import release


@pytest.fixture(scope="session")
def release_folder(tmp_path_factory):
    return release.extract(tmp_path_factory.mktemp("release"))
