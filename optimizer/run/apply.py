"""Apply a run's proposal to the author's files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Edit
from optimizer.core.errors import InputError
from optimizer.core.result import FORMAT_VERSION, Result
from optimizer.skills.apply import apply_edits
from optimizer.skills.diff import cautions
from optimizer.skills.layout import repository_root


class Applied(NamedTuple):
    edits: tuple[Edit, ...]
    warnings: tuple[str, ...]


def read_result(folder: Path) -> Result:
    file = run_folder(folder) / "result.json"
    try:
        # pydantic's own parser refuses the lone surrogates of an undecodable path.
        result = Result.model_validate(json.loads(file.read_bytes()))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Name the folder that a run wrote.") from None
    except (ValueError, RecursionError):
        raise InputError(
            f"{file}: is damaged, or was written by a newer release. Upgrade, or run again."
        ) from None
    if result.format_version > FORMAT_VERSION:
        raise InputError(f"{file}: was written by a newer release. Upgrade to read it.")
    return result


def apply_run(folder: Path, skills: Sequence[str] = ()) -> Applied:
    result = read_result(folder)
    if not result.edits:
        hint = " To take its best text all the same, `git apply` its unconfirmed.diff."
        raise InputError(
            f"{folder}: this run proposed nothing ({result.verdict or 'it only measured'})."
            f"{hint if result.unconfirmed_edits else ''}"
        )
    edited = sorted({edit.skill for edit in result.edits})
    if unknown := [name for name in skills if name not in edited]:
        raise InputError(f"{folder}: no edit for {unknown[0]}. It edits {', '.join(edited)}.")
    edits = tuple(edit for edit in result.edits if not skills or edit.skill in skills)
    apply_edits(checkout_root(result, edits), result.edits, result.base_files, skills or None)
    warnings = cautions(edits)
    for status in ("declined", "withdrawn"):
        if (run_folder(folder) / f"{status}.diff").exists():
            warnings.append(f"This proposal had been {status}, and was applied all the same.")
    if len(edits) < len(result.edits):
        warnings.append(
            "Only part of the proposal was applied. Its edits were measured together, so the "
            "verdict does not cover this part alone; check it with `evaluate`."
        )
    if result.proxy:
        warnings.append(
            "This proposal was measured only on local, a proxy. "
            "`evaluate --host claude-code` measures a real agent."
        )
    return Applied(edits, tuple(warnings))


def run_folder(path: Path) -> Path:
    return path.parent if path.is_file() else path


def checkout_root(result: Result, edits: Sequence[Edit]) -> Path:
    """The checkout that we stand in, if it has the files; a run's folder can travel."""
    here = repository_root(Path.cwd()) or Path.cwd()
    files = [Path(edit.file) for edit in edits]
    needed = [f if result.base_files.get(f.as_posix()) else f.parent.parent for f in files]
    if all((here / path).exists() for path in needed):
        return here
    if not Path(result.root).is_dir():
        raise InputError(
            f"{here}: has no {files[0]}, and the folder that the run read is gone. "
            "Run this in a clone of the skills' repository."
        )
    return Path(result.root)
