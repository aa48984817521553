"""The manual's commands run, its links lead somewhere, and the files that it names exist."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
BENCHMARKS = ROOT / "experiments/README.md"
# The tests run in the environment that this makes.
SET_UP = "python3 -m venv .venv && .venv/bin/pip install -q . && .venv/bin/"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.name)
@pytest.mark.processes
def test_a_pages_commands_run(page):
    for folder in ("examples", "queries", "configs", "skills"):
        shutil.copytree(ROOT / folder, folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    scripts = [["bash", "-ec", block.replace(SET_UP, "")] for block in blocks(page, "sh")]
    scripts += [[sys.executable, "-c", block] for block in blocks(page, "python")]
    request = "".join(blocks(page, "json")[:1])  # for the example of a `command:` host
    for script in scripts:
        done = subprocess.run(
            script, env={**os.environ, "PATH": path}, input=request, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{script[-1]}\n{done.stdout}\n{done.stderr}"
    if page.name == "README.md":
        first = min(Path(".optimize-description/runs").iterdir())
        subprocess.run(["git", "apply", first / "proposed.diff"], check=True)


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", BENCHMARKS], ids=lambda p: str(p.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in slugs, f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def test_the_architecture_names_real_paths_and_every_layer():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths, package = set(re.findall(r"`(\w+/[\w/.]*)`", text)), ROOT / "optimizer"
    assert {p for p in paths if not (package / p).exists() and not (ROOT / p).exists()} == set()
    assert {f"{file.parent.name}/" for file in package.glob("*/__init__.py")} <= paths


def test_the_benchmarks_page_names_every_script_and_no_other():
    named = re.findall(r"experiments[./](?!README)(\w+)", BENCHMARKS.read_text("utf-8"))
    assert set(named) == {script.stem for script in BENCHMARKS.parent.glob("*.py")}
