"""The README's and the manual's commands run, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The tests run in the environment that this makes.
SET_UP = "python3 -m venv .venv && .venv/bin/pip install -q . && .venv/bin/"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.name)
def test_a_pages_commands_run(page):
    for folder in ("examples", "queries", "configs", "skills"):
        shutil.copytree(ROOT / folder, folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    scripts = [["bash", "-ec", block.replace(SET_UP, "")] for block in blocks(page, "sh")]
    scripts += [[sys.executable, "-c", block] for block in blocks(page, "python")]
    for script in scripts:
        done = subprocess.run(
            script, env={**os.environ, "PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{script[-1]}\n{done.stdout}\n{done.stderr}"
    if page.name == "README.md":
        first = min(Path(".optimize-description/runs").iterdir())
        subprocess.run(["git", "apply", first / "proposed.diff"], check=True)


def test_ci_calls_the_readmes_test_command():
    (command,) = [block for block in blocks(PAGES[0], "console") if "pytest" in block]
    assert command.strip() in (ROOT / ".ci/run").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in slugs, f"{target}#{anchor}"
