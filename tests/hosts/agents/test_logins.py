"""Each way to pay works on the real programs, and is named before anything is spent."""

import json
import subprocess

import pytest

from experiments.rig.agents import DUMMY_KEY
from experiments.rig.model_server import Reply
from optimizer.core.errors import InputError
from tests.hosts.contract import make_collection

OTHER = "another-dummy-credential"


def credential(rig, tmp_path, **options):
    """The route that is named, and the credential that the model's server then got."""
    rig.server.script = lambda request: Reply(f"Was it {OTHER}?")

    async def observe(host):
        return host.info, await host.observe(make_collection(tmp_path), "Hello")

    info, run = rig.run(observe, **options)
    assert run.error is None
    headers = rig.requests[-1].headers
    sent = headers.get("x-api-key") or headers.get("x-goog-api-key") or headers.get("authorization")
    assert sent != OTHER or OTHER not in run.model_dump_json() + info.model_dump_json()
    return info.route, sent and sent.removeprefix("Bearer ")


@pytest.mark.parametrize("kind", ["claude-code"])
class TestClaudeCode:
    def test_an_oauth_token(self, rig, tmp_path):
        del rig.agent.env["ANTHROPIC_API_KEY"]
        rig.agent.env["CLAUDE_CODE_OAUTH_TOKEN"] = OTHER
        route, sent = credential(rig, tmp_path, real_loads=True)
        assert "CLAUDE_CODE_OAUTH_TOKEN" in route and sent == OTHER

    def test_a_key_helper_in_the_users_settings(self, rig, tmp_path):
        del rig.agent.env["ANTHROPIC_API_KEY"]
        rig.agent.put(".claude/settings.json", {"apiKeyHelper": "echo from-the-helper"})
        assert credential(rig, tmp_path) == ("the key from your apiKeyHelper", "from-the-helper")

    def test_variables_and_a_model_in_the_users_settings(self, rig, tmp_path):
        del rig.agent.env["ANTHROPIC_API_KEY"]
        env = {"ANTHROPIC_API_KEY": OTHER, "ANTHROPIC_BASE_URL": rig.server.url}
        rig.agent.put(".claude/settings.json", {"env": env, "model": "claude-sonnet-4-6"})
        assert credential(rig, tmp_path) == ("ANTHROPIC_API_KEY", OTHER)
        assert rig.requests[-1].model == "claude-sonnet-4-6"

    def test_vertex(self, rig, tmp_path):
        rig.agent.env |= {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
            "ANTHROPIC_VERTEX_BASE_URL": rig.server.url,
            "ANTHROPIC_VERTEX_PROJECT_ID": "my-project",
            "CLOUD_ML_REGION": "europe-west1",
            "METADATA_SERVER_DETECTION": "none",
        }
        rig.spec_text = "claude-code:claude-sonnet-4-6"
        assert credential(rig, tmp_path)[0] == "your Google Vertex AI account"
        assert "/projects/my-project/locations/europe-west1/" in rig.requests[-1].path

    def test_claude_code_itself_names_the_cloud(self, rig):
        rig.agent.env |= {
            "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "1",
            "CLAUDE_CODE_SKIP_ANTHROPIC_GOOGLE_CLOUD_AUTH": "1",
            "ANTHROPIC_GOOGLE_CLOUD_BASE_URL": rig.server.url,
            "METADATA_SERVER_DETECTION": "none",
        }
        assert rig.info().route == "your Google Cloud account"

    def test_the_rewriters_key_does_not_pay_for_runs(self, rig, tmp_path):
        rig.agent.log_in()
        rig.agent.env["ANTHROPIC_API_KEY"] = OTHER
        paid = credential(rig, tmp_path, rewriter="anthropic:claude-sonnet-4-6")
        assert paid == ("your Claude login", "stored-login-token")

        info = rig.info()
        assert info.route == "ANTHROPIC_API_KEY"
        assert "not your Claude login" in info.warnings[0]

    def test_the_rewriters_key_pays_if_nothing_else_can_and_that_is_said(self, rig):
        info = rig.info(rewriter="anthropic:claude-sonnet-4-6")
        assert info.route == "ANTHROPIC_API_KEY"
        assert "pays for its runs too" in info.warnings[0]
        assert not list(rig.agent.home.iterdir())

    def test_a_console_key_is_a_login(self, rig):
        rig.agent.put(".claude.json", {"primaryApiKey": OTHER})
        assert rig.info(rewriter="anthropic:claude-sonnet-4-6").route == "your Claude login"
        assert "not your Claude login" in rig.info().warnings[0]


@pytest.mark.parametrize("kind", ["codex"])
def test_codex_uses_its_stored_login_and_not_the_rewriters_key(rig, tmp_path):
    config = (rig.agent.home / ".codex/config.toml").read_text("utf-8")
    config = config.replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")
    rig.agent.put(".codex/config.toml", f'model = "gpt-6.2-sol"\n{config}')
    rig.agent.put(".codex/auth.json", {"OPENAI_API_KEY": OTHER})
    rig.agent.env["OPENAI_API_KEY"] = DUMMY_KEY
    assert credential(rig, tmp_path, rewriter="openai:gpt-5.5") == ("your Codex login", OTHER)
    assert rig.requests[-1].model == "gpt-6.2-sol"


@pytest.mark.parametrize("kind", ["gemini"])
def test_gemini_takes_its_key_and_model_from_its_own_files(rig, tmp_path):
    del rig.agent.env["GEMINI_API_KEY"]
    rig.spec_text = "gemini"
    rig.agent.put(".gemini/.env", f'GEMINI_API_KEY="{OTHER}"\n')
    settings = """{"privacy": {"usageStatisticsEnabled": false}, // quiet
        "model": {"name": "gemini-2.5-pro"}}"""
    rig.agent.put(".gemini/settings.json", settings)
    assert credential(rig, tmp_path) == ("GEMINI_API_KEY", OTHER)
    assert rig.requests[-1].model == "gemini-2.5-pro"


@pytest.mark.parametrize("kind", ["opencode"])
def test_opencode_uses_its_stored_login_and_not_the_rewriters_key(rig, tmp_path):
    provider = {"anthropic": {"options": {"baseURL": f"{rig.server.url}/v1"}}}
    rig.agent.put(".config/opencode/opencode.json", {"provider": provider})
    rig.agent.put(".local/share/opencode/auth.json", {"anthropic": {"type": "api", "key": OTHER}})
    rig.agent.env["ANTHROPIC_API_KEY"] = DUMMY_KEY
    rig.spec_text = "opencode:anthropic/claude-sonnet-4-5"
    route, sent = credential(rig, tmp_path, rewriter="anthropic:claude-sonnet-4-6")
    assert (route, sent) == ("the anthropic login stored by opencode", OTHER)


@pytest.mark.parametrize("kind", ["claude-code"])
def test_identity_follows_what_the_model_can_notice_and_not_the_key(rig, tmp_path):
    project = tmp_path / "app"
    project.mkdir()
    (project / "main.py").write_text("one", "utf-8")
    first = rig.info(workspace=project)
    assert (first.version, first.warnings) == ("2.1.358", ())

    rig.agent.env["ANTHROPIC_API_KEY"] = OTHER
    assert rig.info(workspace=project).identity == first.identity

    identities = [first.identity]
    (project / "main.py").write_text("two", "utf-8")
    for options in ({}, {"lean": True}, {"max_turns": 5}, {"listing_budget": 9000}):
        identities.append(rig.info(workspace=project, **options).identity)
    rig.spec_text = "claude-code:haiku"
    identities.append(rig.info(workspace=project).identity)
    rig.agent.env["ANTHROPIC_BASE_URL"] += "/gateway"
    identities.append(rig.info(workspace=project).identity)
    assert len(set(identities)) == len(identities)


@pytest.mark.parametrize("kind", ["opencode2"])
def test_opencode_2_uses_a_stored_key_and_leaves_a_sign_in_alone(rig, tmp_path):
    provider = {"anthropic": {"settings": {"baseURL": f"{rig.server.url}/v1"}}}
    rig.agent.put(".config/opencode/opencode.json", {"providers": provider})
    rig.spec_text = "opencode:anthropic/claude-sonnet-4-5"
    key = {"type": "key", "key": OTHER}
    login = {"id": "cred_1", "integrationID": "anthropic", "label": "k", "active": True}
    line, text = (
        ["opencode", "auth", "import", "--standalone"],
        json.dumps([login | {"value": key}]),
    )
    subprocess.run(line, input=text, env=rig.agent.env, text=True, check=True)
    assert credential(rig, tmp_path) == ("the anthropic login stored by opencode", OTHER)

    rig.agent.put(".local/share/opencode/auth.json", {"openai": {"type": "oauth", "access": OTHER}})
    rig.spec_text = "opencode:openai/gpt-5.5"
    with pytest.raises(InputError, match="API key"):
        rig.info()


@pytest.mark.parametrize("kind", ["claude-code"])
@pytest.mark.parametrize(
    ("model", "settings", "effort"),
    [
        ("opus", {"effortLevel": "low"}, "medium"),
        ("claude-sonnet-4-6", {"effortLevel": "low"}, "low"),
        ("opus", {"modelSettings": {"claude-opus-5-6": {"effortLevel": "xhigh"}}}, "xhigh"),
    ],
)
def test_the_effort_is_that_of_the_users_own_claude_code(rig, tmp_path, model, settings, effort):
    rig.agent.put(".claude/settings.json", {"model": model, **settings})
    subprocess.run(["claude", "-p", "Hello"], env=rig.agent.env, input=b"", check=True)
    rig.observe(make_collection(tmp_path))
    assert [request.body["output_config"]["effort"] for request in rig.requests] == [effort] * 2
