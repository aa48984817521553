import pytest

from tests.support.jobs import Project
from tests.support.postgres import postgres, state  # noqa: F401


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
