from pathlib import Path

from optimizer import evaluate
from optimizer.core.state_folder import STATE_FOLDER, nearest_state_folder
from tests.support.project import agent, spec, write_queries, write_skill


def test_a_run_from_a_subfolder_uses_the_state_at_the_repositorys_root(tmp_path, monkeypatch):
    Path(".git").mkdir()
    skill = write_skill(tmp_path / "skills", "books", "Keeps the ledger.")
    write_queries(skill / "queries.json", ["ledger"])
    options = {"hosts": [agent()], "queries": skill / "queries.json", "cwd": tmp_path}
    results = []
    for folder in (skill, tmp_path, skill.parent):
        monkeypatch.chdir(folder)
        results.append(evaluate(spec(skill, **options)))
    assert [result.runs.launched for result in results] == [4, 0, 0]
    assert {Path(result.folder).parent for result in results} == {tmp_path / STATE_FOLDER / "runs"}
    assert list(tmp_path.rglob(STATE_FOLDER.name)) == [tmp_path / STATE_FOLDER]


def test_the_nearest_state_wins_but_not_one_outside_the_repository(tmp_path, monkeypatch):
    for folder in (STATE_FOLDER, "repo/.git", "repo/a/b", "repo/a" / STATE_FOLDER, "repo/c"):
        Path(folder).mkdir(parents=True)
    for start, home in {"repo/a/b": "repo/a", "repo/c": "repo"}.items():
        monkeypatch.chdir(tmp_path / start)
        assert nearest_state_folder().resolve() == tmp_path / home / STATE_FOLDER
