import os
import re

import pytest

pytest.register_assert_rewrite("tests.hosts.contract")
pytest_plugins = ["tests.support.apis"]

_VENDOR_VARIABLE = re.compile(
    r"(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE|CLOUD_ML)|AWS_(?!CA_BUNDLE)"
)


@pytest.fixture(scope="session", autouse=True)
def no_real_credentials():
    """No test may reach a vendor with the developer's own keys or login."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(filter(_VENDOR_VARIABLE.match, os.environ)):
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def work_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_sessionfinish(session):
    """In CI every outside program is installed, so a skip there is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("OPTIMIZER_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
