"""The workflow's checkout. Its files, its index and its settings are left as they are."""

import base64
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from optimizer.action.api import BOT
from optimizer.action.runner import CiRunner
from optimizer.core.errors import InputError
from optimizer.core.result import Result
from optimizer.skills.apply import apply_edits
from optimizer.skills.git import run_git

BOT_EMAIL = f"41898282+{BOT}@users.noreply.github.com"
_LINK_MODE = "120000"


class CiCheckout:
    def __init__(self, runner: CiRunner) -> None:
        self._runner, self.root = runner, runner.workspace
        if not (self.root / ".git").exists():
            raise InputError(
                "The workspace holds no git repository. Run actions/checkout first, with no `path`."
            )

    def head(self) -> str:
        return self._git("rev-parse", "HEAD").strip()

    def branch(self) -> str:
        """Empty on a tag or a bare commit."""
        return self._git("branch", "--show-current").strip()

    def first_parent(self) -> str:
        # In a shallow clone `HEAD^` names nothing, but the commit still holds its parents.
        return self._git("cat-file", "commit", "HEAD").split("\n")[1].removeprefix("parent ")

    def fetch(self, commit: str) -> None:
        if run_git(self.root, "cat-file", "-e", "--end-of-options", commit).returncode:
            options = ("--depth=1", "--no-tags", "--no-recurse-submodules")
            self._git("fetch", *options, "--", "origin", commit, variables=self._access())

    def push(self, commit: str, branch: str, replacing: str | None) -> None:
        """With `replacing`, only if the branch is still at that commit."""
        ref = f"refs/heads/{branch}"
        force = f"--force-with-lease={ref}:{replacing}" if replacing else "--force"
        self._git("push", force, "--", "origin", f"{commit}:{ref}", variables=self._access())

    def export(self, commit: str, folder: Path) -> None:
        folder.mkdir()
        with TemporaryDirectory() as scratch:
            apart = self._apart(Path(scratch, "index"), folder)
            self._git("read-tree", commit, variables=apart)
            self._git("checkout-index", "--all", variables=apart)

    def links(self, commit: str) -> dict[str, str]:
        """Each symbolic link, with a hash of its target."""
        rows = (row.partition("\t") for row in self._git("ls-tree", "-rz", commit).split("\0"))
        return {name: facts for facts, _, name in rows if facts.startswith(_LINK_MODE)}

    def changed_since(self, commit: str) -> set[str]:
        return set(
            self._git("diff-tree", "-r", "-z", "--name-only", commit, "HEAD").split("\0")
        ) - {""}

    def commit(self, proposal: Result, message: str) -> str:
        """A child of HEAD with the proposal's edits, made on copies of the files."""
        names = sorted({name for edit in proposal.edits for name in (edit.file, *edit.copies)})
        with TemporaryDirectory() as scratch:
            copies = Path(scratch, "files")
            for name in names:
                (copies / name).parent.mkdir(parents=True, exist_ok=True)
                if (self.root / name).exists():
                    shutil.copy(self.root / name, copies / name)
            apply_edits(copies, proposal.edits, proposal.base_files)
            apart = self._apart(Path(scratch, "index"), copies)
            self._git("read-tree", "HEAD", variables=apart)
            self._git("update-index", "--add", "--", *names, variables=apart)
            tree = self._git("write-tree", variables=apart).strip()
        author = {
            f"GIT_{role}_{key}": value
            for role in ("AUTHOR", "COMMITTER")
            for key, value in (("NAME", BOT), ("EMAIL", BOT_EMAIL))
        }
        return self._git("commit-tree", tree, "-p", "HEAD", stdin=message, variables=author).strip()

    def _apart(self, index: Path, files: Path) -> dict[str, str]:
        return {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(files)}

    def _access(self) -> dict[str, str]:
        """The token, for one command. It is on no command line and in no file."""
        login = base64.b64encode(f"x-access-token:{self._runner.token}".encode()).decode()
        key = f"http.{self._runner.server_url}/.extraheader"
        return {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": "2",
            # The empty value drops the header of actions/checkout: GitHub refuses two.
            **{"GIT_CONFIG_KEY_0": key, "GIT_CONFIG_VALUE_0": ""},
            **{"GIT_CONFIG_KEY_1": key, "GIT_CONFIG_VALUE_1": f"Authorization: Basic {login}"},
        }

    def _git(
        self, *arguments: str, stdin: str = "", variables: Mapping[str, str] | None = None
    ) -> str:
        # In a job's container, the checkout belongs to another user.
        trust = ("-c", f"safe.directory={self.root}")
        done = run_git(self.root, *trust, *arguments, stdin=stdin, variables=variables)
        if done.returncode:
            needs = {"fetch": "read", "push": "write"}.get(arguments[0])
            remedy = f" The workflow needs the permission `contents: {needs}`." if needs else ""
            said = " ".join(os.fsdecode(done.stderr).split())
            raise InputError(f"git {arguments[0]} failed ({said}).{remedy}")
        return os.fsdecode(done.stdout)
