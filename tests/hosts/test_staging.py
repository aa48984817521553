import asyncio
import shutil
from pathlib import Path

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.core.collection import Collection, Skill
from optimizer.hosts.staging import lay_out, marker_of, markers_in, staged_in
from tests.hosts.contract import files_in


def skill(name, description="Text."):
    return Skill(name=name, description=description, path=Path("SKILL.md"))


def staged(one):
    return lay_out(Collection(root=Path(), skills=(one,)), "skills").files["skills/a/SKILL.md"]


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(
    st.text(st.sampled_from("-\n:# \"'\\\x85\u2028é😀a") | st.characters(codec="utf-8"), min_size=1)
)
def test_any_description_reads_back(description):
    _, frontmatter, _ = staged(skill("a", description)).split("---")
    assert yaml.safe_load(frontmatter) == {"name": "a", "description": description}


def test_every_skill_gets_a_folder_of_its_own_below_the_parent():
    names = ("ledger", "Ledger", "../up", "..", "a:b", "a_b")
    paths = lay_out(Collection(root=Path(), skills=tuple(map(skill, names))), "skills").paths
    assert paths["ledger"] == "skills/ledger/SKILL.md"
    assert len({path.lower() for path in paths.values()}) == len(names)
    assert all(
        len(Path(path).parts) == 3 and ".." not in Path(path).parts for path in paths.values()
    )


def test_a_marker_counts_when_read_but_not_when_compared_or_searched():
    lines = staged(skill("a")).splitlines()
    for prefix in ("", "     5\t", "5: "):
        assert markers_in("\n".join(prefix + line for line in lines)) == [marker_of(skill("a"))]
    for prefix in ("+", "-", " ", "> ", "skills/a/SKILL.md:5:"):
        assert markers_in("\n".join(prefix + line for line in lines)) == []


def test_staging_in_a_workspace_follows_no_link_in_or_out(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    workspace, outside = tmp_path / "workspace", tmp_path / "outside"
    for folder in (workspace, outside):
        folder.mkdir()
        (folder / "file").write_text("mine", "utf-8")
    (workspace / "linked").symlink_to(outside)

    async def work():
        async with staged_in(workspace, dict.fromkeys(("file", "linked/file", "a/file"), "staged")):
            assert (workspace / "linked/file").read_text("utf-8") == "staged"
            shutil.rmtree(workspace / "a")
            (workspace / "a").symlink_to(outside)

    asyncio.run(work())
    assert files_in(outside) == {Path("file"): b"mine"}
    assert (workspace / "file").read_text("utf-8") == "mine"
    assert (workspace / "linked").is_symlink()
