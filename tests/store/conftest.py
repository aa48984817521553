from contextlib import closing

import pytest

from optimizer.store.records import Store
from tests.support.postgres import postgres, state  # noqa: F401


@pytest.fixture
def store(state):  # noqa: F811
    with closing(Store.open(state)) as opened:
        yield opened
