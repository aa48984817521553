import pytest

from optimizer.core import files
from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_FILE_BYTES, MAX_NESTING

TEXT = "query,label\r\nréconcilier le café – it’s “done”,yes\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "q.csv").write_bytes(TEXT.encode(encoding))
    assert files.read_text(tmp_path / "q.csv") == TEXT


@pytest.mark.parametrize(
    "text", ["", "a +AOk- b ~{ab~}", "\x1b[31m" + "red " * 50, "x" * 300_000 + "é"]
)
def test_odd_utf8_is_still_utf8(tmp_path, text):
    (tmp_path / "q").write_bytes(text.encode())
    assert files.read_text(tmp_path / "q") == text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "no such file"),
        (b" " * (MAX_FILE_BYTES + 1), "limit of 5 MB"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "Save it as UTF-8"),
    ],
    ids=["missing", "large", "binary"],
)
def test_unreadable_files_are_named(tmp_path, data, cause):
    if data:
        (tmp_path / "q.json").write_bytes(data)
    with pytest.raises(InputError, match=rf"q\.json: .*{cause}"):
        files.read_text(tmp_path / "q.json")


def test_a_folder_is_not_a_file(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        files.read_bytes(tmp_path)


@pytest.mark.parametrize("load", [files.load_json, files.load_yaml])
def test_nesting_is_limited(load):
    assert load("[" * MAX_NESTING + "]" * MAX_NESTING, "f")
    for depth in (MAX_NESTING + 1, 200_000):
        with pytest.raises(InputError, match="limit of 50 levels"):
            load("[" * depth + "]" * depth, "f")


@pytest.mark.parametrize("load", [files.load_json, files.load_yaml])
def test_a_repeated_key_is_refused(load):
    with pytest.raises(InputError, match=r"'a'.* twice"):
        load('[{"a": 1, "a": 2}]', "f")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "aliases expanded",
        ),
        ("a: &a [*a]", "aliases expanded"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60)), "levels"),
        ("a: 1\nb: use when: x\n", "f:2: not valid YAML"),
        ("a: 2026-13-45", "month"),
        ("a: !!bool maybe", "not valid YAML"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("a: \x00", "not valid YAML"),
    ],
    ids=range(8),
)
def test_bad_yaml_gets_one_message(text, cause):
    with pytest.raises(InputError, match=cause):
        files.load_yaml(text, "f")


def test_yaml_merges_and_scalars():
    assert files.load_yaml("a: &a {x: 1}\nb: {<<: *a, x: 2}", "f")["b"] == {"x": 2}
    assert files.load_yaml("# nothing", "f") is None
    as_written = files.load_yaml("- no\n- 1.10\n- ~", "f", lambda text, line: (text, line))
    assert as_written == [("no", 1), ("1.10", 2), None]


def test_the_size_check_leaves_syntax_to_the_parser():
    assert files.check_yaml_size("description: Use when: x", "f") is None


def test_bad_json_names_its_line():
    with pytest.raises(InputError, match="f:2: not valid JSON"):
        files.load_json('[1,\n "a" 2]', "f")
    with pytest.raises(InputError, match="too many digits"):
        files.load_json("1" * 10_000, "f")
