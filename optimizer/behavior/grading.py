"""Grade finished runs. What a model or a command has graded is stored, and not graded again."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping

from optimizer.behavior.cases import CaseFile
from optimizer.behavior.check_command import CheckCommand
from optimizer.behavior.runs import Job
from optimizer.behavior.scripted import Work, grade_scripted, graded, same_name
from optimizer.behavior.sentences import MAX_SHOWN_CHARS, grading_prompt, read_grading
from optimizer.behavior.workspace import as_text
from optimizer.errors import CapReachedError, HostError
from optimizer.measure.runner import Runner
from optimizer.measure.together import together
from optimizer.model.base import fingerprint
from optimizer.model.behavior import Assertion, CaseRun, Grade, OutputFile
from optimizer.providers.base import TextModel
from optimizer.redact import redact

NO_GRADER = (
    "A sentence needs a model to grade it. Name one with --grader, such as --grader claude-code; "
    "the stored outputs are then graded with no new run."
)
GRADER_TRIES = 2
_PREVIEW_CHARS = 4_000
_ASK_AGAIN = "\nYour last answer could not be used: {problem}. Answer again.\n"


class Grading:
    def __init__(self, runner: Runner, case_file: CaseFile, grader: TextModel | None) -> None:
        self._runner, self._grader = runner, grader
        self._commands = {
            (case.id, assertion): CheckCommand(assertion, case, case_file.path)
            for case in case_file.cases
            for assertion in case.assertions
            if assertion.type == "command"
        }
        self._grades: dict[tuple[Job, Assertion], Grade] = {}
        self._scripted: dict[object, Grade] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._processors = asyncio.Semaphore(os.cpu_count() or 1)
        self._stop: CapReachedError | HostError | None = None

    async def grade(self, works: Mapping[Job, Work]) -> None:
        """Grade all that can be graded; then raise the cap or failure that got in the way."""
        await together(
            self._grade(job, work, assertion)
            for job, work in works.items()
            for assertion in job.case.assertions
            if work.observation.error is None
        )
        if self._stop:
            raise self._stop

    def most_model_calls(self, job: Job, work: Work | None) -> int:
        """For a run's sentences that have no stored grade. `work` is None before the run."""
        if self._grader is None:
            return 0
        prompts = [
            grading_prompt(job.case, assertion, work) if work else ""
            for assertion in job.case.assertions
            if assertion.type == "sentence"
        ]
        new = (p is not None and not self._stored(self._sentence_key(p)) for p in prompts)
        return sum(new) * GRADER_TRIES

    def case_run(self, job: Job, work: Work) -> CaseRun:
        observation, target = work.observation, job.setup.target
        answered = observation.error is None
        tokens = observation.usage.input_tokens, observation.usage.output_tokens
        return CaseRun(
            case=job.case.id,
            arm=job.setup.arm,
            host=job.host.info.label,
            number=job.repeat + 1,
            error=observation.error,
            triggered=target in observation.loaded if target and answered else None,
            loaded=observation.loaded,
            tools=observation.tools,
            reply=observation.reply,
            files=tuple(_described(name, data) for name, data in work.outputs.written.items()),
            total_tokens=None if None in tokens else sum(filter(None, tokens)),
            duration_ms=None if observation.seconds is None else round(observation.seconds * 1000),
            grades=tuple(self._final(job, work, assertion) for assertion in job.case.assertions),
        )

    def _final(self, job: Job, work: Work, assertion: Assertion) -> Grade:
        if error := work.observation.error:
            grade = graded(assertion, None, f"the run failed ({error.kind}): {error.message}")
        elif assertion.type in ("sentence", "command"):
            grade = self._grades.get((job, assertion)) or _ungraded(assertion, "stopped first")
        else:
            grade = self._grade_scripted(job, work, assertion)
        subject = job.setup.subject
        if assertion.type == "skill_used" and any(same_name(v, subject) for v in assertion.values):
            # Its own loading must not count as better work: the baseline may have nothing to load.
            if job.setup.preamble:
                grade = _ungraded(assertion, "with --inline there is nothing to load")
            return grade.model_copy(update={"signal": "trigger"})
        return grade

    def _grade_scripted(self, job: Job, work: Work, assertion: Assertion) -> Grade:
        # Repeats often give the same output, and a slow pattern should cost its time only once.
        observation = work.observation
        key = assertion, job.scene, observation.outputs, observation.tools, observation.loaded
        if key not in self._scripted:
            self._scripted[key] = grade_scripted(assertion, work)
        return self._scripted[key]

    async def _grade(self, job: Job, work: Work, assertion: Assertion) -> None:
        if assertion.type == "sentence":
            self._grades[job, assertion] = await self._grade_sentence(job, work, assertion)
        elif assertion.type == "command":
            self._grades[job, assertion] = await self._grade_command(job, work, assertion)
        else:
            async with self._locks["scripted"]:  # in a thread, so that Ctrl-C is heard
                await asyncio.to_thread(self._grade_scripted, job, work, assertion)

    async def _grade_command(self, job: Job, work: Work, assertion: Assertion) -> Grade:
        command = self._commands[job.case.id, assertion]
        seen = self._runner.key(job.host.info), job.input_digests, work.observation.outputs
        key = fingerprint("check", command.version, seen)
        async with self._locks[key], self._processors:
            stored = self._stored(key)
            return self._keep(key, assertion, stored or await command.grade(work))

    async def _grade_sentence(self, job: Job, work: Work, assertion: Assertion) -> Grade:
        if self._grader is None:
            return _ungraded(assertion, NO_GRADER)
        prompt = grading_prompt(job.case, assertion, work)
        if prompt is None:
            too_long = f"the output is over {MAX_SHOWN_CHARS:,} characters; script this assertion"
            return graded(assertion, None, too_long)
        key = self._sentence_key(prompt)
        async with self._locks[key]:
            try:
                grade = self._stored(key) or await _ask(self._grader, prompt, assertion, work)
            except (CapReachedError, HostError) as stop:
                self._stop = self._stop or stop
                failed = isinstance(stop, HostError)
                return graded(assertion, None, str(stop)) if failed else _ungraded(assertion, stop)
            return self._keep(key, assertion, grade)

    def _sentence_key(self, prompt: str) -> str:
        assert self._grader is not None
        return fingerprint("grading", self._runner.key(self._grader.info), prompt)

    def _stored(self, key: str) -> Grade | None:
        text = self._runner.records.reply(key)
        return Grade.model_validate_json(text) if text else None

    def _keep(self, key: str, assertion: Assertion, grade: Grade) -> Grade:
        if grade.passed is not None:
            self._runner.records.add_reply(key, grade.model_dump_json())
        return graded(assertion, grade.passed, grade.evidence)


async def _ask(grader: TextModel, prompt: str, assertion: Assertion, work: Work) -> Grade:
    reminder = ""
    for _ in range(GRADER_TRIES):
        answer = await grader.complete(prompt + reminder)
        if answer.error:
            grade = graded(assertion, None, f"the grader failed: {answer.error.message}")
            if grader.info.retries:
                break
            continue
        grade = read_grading(answer.text, assertion, work)
        if grade.passed is not None:
            break
        reminder = _ASK_AGAIN.format(problem=grade.evidence.partition(":")[0])
    return grade


def _ungraded(assertion: Assertion, why: object) -> Grade:
    return graded(assertion, None, str(why)).model_copy(update={"outcome": "ungraded"})


def _described(name: str, data: bytes) -> OutputFile:
    text = as_text(data)
    preview = text and redact(text[: 2 * _PREVIEW_CHARS])
    if preview and len(preview) > _PREVIEW_CHARS:
        preview = f"{preview[:_PREVIEW_CHARS]}\n[the rest is in the run's folder]"
    return OutputFile(path=name, size=len(data), preview=preview)
