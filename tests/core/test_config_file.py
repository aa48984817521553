from pathlib import Path

import pytest

from optimizer.cli.options import Options
from optimizer.core.config_file import build_spec, read_toml
from optimizer.core.errors import InputError
from optimizer.core.spec import Price

CLEAN = """\
path = "skills/ledger"
hosts = ["codex"]
max_runs = 200
pins = ["Überweisung prüfen, für größere Beträge"]
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "configs").mkdir()
    return tmp_path / "configs" / "run.toml"


def load(file, text, encoding="utf-8"):
    file.write_bytes(text.encode(encoding))
    return build_spec(read_toml(file), base=file.parent, where=str(file))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("max_runs", "max-runs"), "utf-8"),
        (CLEAN.replace("max_runs", "MAX_RUNS"), "utf-8"),
        (CLEAN.replace('hosts = ["codex"]', 'host = "Codex"'), "utf-8"),
        (CLEAN.replace("200", '"200"'), "utf-8"),
    ],
)
def test_a_file_saved_or_typed_another_way_means_the_same(file, text, encoding):
    assert load(file, text, encoding) == load(file, CLEAN)


def test_paths_start_at_the_file_but_words_and_urls_are_left_alone(file, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    url = "postgresql://localhost/runs"
    spec = load(
        file, f'path = "../s"\ncatalog = ["installed", "c", "~/c"]\nstate = "{url}"\nout = "o"'
    )
    assert (spec.path, spec.out, spec.cwd) == (tmp_path / "s", file.parent / "o", file.parent)
    assert spec.catalogs == (Path("installed"), file.parent / "c", tmp_path / "home/c")
    assert spec.state == url
    assert load(file, 'path = "s"\nstate = "s.db"').state == file.parent / "s.db"


@pytest.mark.parametrize("line", ['price = "m=$3, 15"', "prices.m = { input = 3, output = 15 }"])
def test_a_price_is_written_as_on_the_command_line_or_as_a_table(file, line):
    assert load(file, f'path = "s"\n{line}').prices == {"m": Price(input=3, output=15)}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("treshold = 0.5", "unknown key 'treshold'. Did you mean 'threshold'?"),
        ("[options]\nruns = 3", "remove that [section] line"),
        ("[[job]]\nname = 'x'", "This is a jobs file"),
        ("host = 'codex'\nhosts = ['gemini']", "'host' and 'hosts' are one option"),
        ("runs = true", "runs needs a value, not true"),
        ("runs = 2.5", "runs should be a whole number, not 2.5"),
        ("threshold = 50", "threshold should be less than or equal to 1, not 50"),
        ("max_cost = nan", "max_cost should be a finite number"),
        ("hosts = []", "hosts should be a list of at least one"),
        ("host = 'claude'", "'claude' is not known; use one of local, claude-code"),
        ("total_chars = 'all'", "a whole number or 'claude-code', "),
        ("out = ['a', 'b']", "out should be one path"),
        ('queries = "evals\\test.json"', "forward slashes"),
        ('queries = "evals\\queries.json"', "forward slashes"),
        ("price = 'm=3'", "is not MODEL=IN,OUT"),
        ("prices.m = { input = 3 }", "prices m output is missing"),
        ("runs =\u00a03", r"in 'runs =\xa03'"),
        ("fresh = True", "line 2"),
        ("host = “codex”", "straight quotes"),
        ("pins = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_one_message_with_the_file_and_the_remedy(file, line, message):
    with pytest.raises(InputError) as raised:
        load(file, f'path = "s"\n{line}\n')
    assert str(raised.value).startswith(str(file))
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_flags_win_and_a_bad_value_is_blamed_on_its_source(file):
    file.write_text('path = "s"\nruns = 0\nseed = 7\nhost = "codex"\njson = true', encoding="utf-8")
    options = Options({"config": file, "runs": 5, "hosts": ["gemini"]})
    spec = options.spec()
    assert (spec.runs, spec.seed, spec.hosts, options.json) == (5, 7, ("gemini",), True)
    with pytest.raises(InputError, match=r"run\.toml: runs should be"):
        Options({"config": file}).spec()
    with pytest.raises(InputError, match=r"^--runs should be"):
        Options({"config": file, "runs": -1}).spec()


def test_a_command_runs_where_it_was_written(file):
    file.write_text('path = "s"\nhost = "command:./agent"', encoding="utf-8")
    assert Options({"config": file}).spec().cwd == file.parent
    assert Options({"config": file, "hosts": ["command:./other"]}).spec().cwd is None
