"""Grade a run with the author's own program."""

import os
from pathlib import Path

from optimizer.behavior.records import Assertion, Case, Grade
from optimizer.behavior.scripted import RunOutput, graded
from optimizer.behavior.workspace import digests, files_under, new_workspace, on_disk
from optimizer.core.base import fingerprint
from optimizer.core.errors import InputError
from optimizer.core.redact import mask_output
from optimizer.hosts.process import find_program, run_process

CHECK_SECONDS = 60.0
_EVIDENCE_CHARS = 1_000
_CASES_FOLDER = "evals/"


class CheckCommand:
    """An argument that begins `evals/` is the author's file, which no agent can have changed."""

    def __init__(self, assertion: Assertion, case: Case, cases_file: Path) -> None:
        self._assertion = assertion
        self._argv = [on_disk(argument) for argument in assertion.values]
        where = f"{cases_file}: case {case.id}"
        sources: dict[str, Path] = {}
        for index, argument in enumerate(self._argv):
            name = argument.removeprefix("./")
            if name.startswith(_CASES_FOLDER) and name not in map(on_disk, case.inputs):
                file = cases_file.parent.absolute() / name.removeprefix(_CASES_FOLDER)
                if not os.path.exists(file):  # noqa: PTH110 (it may be no valid path)
                    raise InputError(
                        f"{where}: its command needs {file}, which is missing. Add it."
                    )
                self._argv[index] = str(file)
                sources[argument] = file
                # A script may import, or read, whatever lies beside it.
                sources |= files_under(cases_file.parent, lambda path: path == cases_file)
            elif Path(argument).is_absolute():
                sources[argument] = Path(argument)
        program = self._argv[0]
        if "/" not in program and not Path(program).is_absolute() and not find_program(program):
            raise InputError(
                f"{where}: its command's program, {program}, is not on PATH. Install it, or name "
                f"a script of your own as {_CASES_FOLDER}NAME."
            )
        files = {name: path for name, path in sources.items() if os.path.isfile(path)}  # noqa: PTH113
        self.version = fingerprint(assertion.values, digests(files))

    async def grade(self, output: RunOutput) -> Grade:
        """It runs in a copy of the finished workspace, with the reply on stdin."""
        with new_workspace(output.inputs, output.outputs) as workspace:
            program, *arguments = self._argv
            if "/" in program:
                program = str(workspace / program)
                if not Path(program).exists():
                    return graded(self._assertion, False, f"there is no file {self._argv[0]}")
            try:
                done = await run_process(
                    [program, *arguments],
                    stdin=output.outputs.reply,
                    cwd=workspace,
                    env=None,
                    timeout=CHECK_SECONDS,
                )
            except InputError as error:
                return graded(self._assertion, None, str(error))
        if done.timed_out:
            return graded(self._assertion, None, f"it took over {CHECK_SECONDS:g} s")
        if done.returncode < 0 or done.overflowed:
            return graded(self._assertion, None, "it was killed, or printed without end")
        if done.returncode and output.outputs.omitted:
            missing = output.outputs.omitted[0]
            return graded(self._assertion, None, f"it failed without {missing}, which was not kept")
        printed = f"{done.stdout.strip()}\n{done.stderr.strip()}".strip()
        printed = mask_output(printed, sent=output.outputs.reply)[-_EVIDENCE_CHARS:]
        evidence = f"exit {done.returncode}: {printed}" if printed else f"exit {done.returncode}"
        return graded(self._assertion, done.returncode == 0, evidence)
