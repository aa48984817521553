import os
import re
import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.hosts.contract")
pytest_plugins = ["tests.support.apis"]

_AGENT_TESTS = Path(__file__).parent / "hosts" / "agents"
_VENDOR_VARIABLE = re.compile(
    r"(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE|COPILOT|CLOUD_ML)|AWS_(?!CA_BUNDLE)"
)


@pytest.fixture(scope="session", autouse=True)
def no_real_credentials():
    """No test may reach a vendor with the developer's own keys or login."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(filter(_VENDOR_VARIABLE.match, os.environ)):
            patch.delenv(name)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_real_home(tmp_path_factory):
    """No test may read the developer's saved conversations, skills or settings."""
    with pytest.MonkeyPatch.context() as patch:
        if "XDG_CACHE_HOME" not in os.environ:  # where the embedding model is kept
            patch.setenv("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        home = tmp_path_factory.mktemp("home")
        for name in ("HOME", "USERPROFILE"):
            patch.setenv(name, str(home))
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def work_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def browser():
    """One for each test: while Playwright is open, `asyncio.run` is refused."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def pytest_itemcollected(item):
    """A test gets the marker of each outside program that its fixtures start."""
    fixtures = set(item.fixturenames)
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if "rig" in fixtures and item.path.is_relative_to(_AGENT_TESTS):
        item.add_marker("agents")
    if "postgres" in fixtures or parameters.get("state") == "postgres":
        item.add_marker("postgres")
    if "browser" in fixtures:
        item.add_marker("browser")


def pytest_sessionfinish(session):
    """In CI every outside program is installed, so a skip there is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("OPTIMIZER_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
