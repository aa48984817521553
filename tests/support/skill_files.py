"""Write skills and git repositories for tests."""

import shutil
import subprocess

import pytest


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode("utf-8"))
    return path


def write_skill(parent, name, description=None, body="Do the work.\n", extra=""):
    description = description or f"Handles all {name} work."
    text = f"---\nname: {name}\ndescription: {description}\n{extra}---\n{body}"
    return write(parent / name / "SKILL.md", text)


def git(folder, *arguments, stdin=b""):
    if not shutil.which("git"):
        pytest.skip("needs the program git")
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    settings += ["-c", "commit.gpgsign=false", "-c", "core.autocrlf=false"]
    done = subprocess.run(
        ["git", *settings, *arguments], cwd=folder, input=stdin, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode("utf-8", "replace")
    return done.stdout


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "snapshot")


def snapshot(folder):
    """Every file's bytes, by its path."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
