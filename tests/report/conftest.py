import pytest


@pytest.fixture(autouse=True)
def no_installed_agent(monkeypatch):
    """The next step names the agent that is installed, which differs between machines."""
    monkeypatch.setattr("optimizer.report.next_step.installed_agents", list)
