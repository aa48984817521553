"""Point the vendors' SDKs at the scripted model."""

import pytest

from experiments.rig.model_server import ModelServer

KEY = "dummy-key-for-tests"
ANTHROPIC, OPENAI = "anthropic:claude-haiku-4-5", "openai:gpt-4o"


@pytest.fixture
def api_server(monkeypatch, tmp_path):
    """A ModelServer that both SDKs use. It is also their proxy, so nothing can go elsewhere."""
    with ModelServer() as started:
        for name, value in {
            "HOME": str(tmp_path / "home"),
            "XDG_CONFIG_HOME": str(tmp_path / "home" / ".config"),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": started.url,
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{started.url}/v1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
            "http_proxy": started.url,
            "https_proxy": started.url,
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        yield started
