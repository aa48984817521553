import pytest

from tests.support.github import GitHub
from tests.support.workflow import Runner


@pytest.fixture
def github(tmp_path):
    started = GitHub(tmp_path)
    yield started
    started.close()


@pytest.fixture
def runner(github, tmp_path):
    return Runner(github, tmp_path)
