import pytest

from support.python import Installation


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path)
