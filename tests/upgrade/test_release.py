import pytest

from tests.upgrade.release import extract


def test_a_missing_release_is_a_failure_and_not_a_skip(tmp_path):
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as outcome:
        extract("0" * 40, tmp_path)
    assert outcome.type is pytest.fail.Exception
