"""Grade finished runs. What a model or a command has graded is stored, and not graded again."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping

from optimizer.behavior.cases import CaseFile
from optimizer.behavior.check_command import CheckCommand
from optimizer.behavior.limits import set_aside
from optimizer.behavior.records import Assertion, CaseRun, Grade, OutputFile
from optimizer.behavior.runs import PlannedRun
from optimizer.behavior.scripted import RunOutput, grade_scripted, graded, same_name
from optimizer.behavior.sentences import (
    MAX_SHOWN_CHARS,
    Material,
    grade_sentence,
    grading_prompt,
    material_for,
)
from optimizer.behavior.workspace import as_text
from optimizer.core.base import fingerprint
from optimizer.core.errors import CapReachedError, HostError
from optimizer.core.observation import Estimate
from optimizer.core.redact import redact
from optimizer.hosts.text_model import TextModel
from optimizer.measure.runner import Runner
from optimizer.measure.scores import MOST_UNANSWERED
from optimizer.measure.together import together

NO_GRADER = (
    "A sentence needs a model to grade it. Name one with --grader, such as --grader claude-code; "
    "the stored outputs are then graded with no new run."
)
GRADER_TRIES = 2
_PREVIEW_CHARS = 4_000
_USUAL_PROMPT = "word " * 2_000


class Grading:
    def __init__(self, runner: Runner, case_file: CaseFile, grader: TextModel | None) -> None:
        self._runner, self._grader = runner, grader
        self._commands = {
            (case.id, assertion): CheckCommand(assertion, case, case_file.path)
            for case in case_file.cases
            for assertion in case.assertions
            if assertion.type == "command"
        }
        self._grades: dict[tuple[PlannedRun, Assertion], Grade] = {}
        self._scripted: dict[object, Grade] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._processors = asyncio.Semaphore(os.cpu_count() or 1)
        self._stop: CapReachedError | HostError | None = None

    async def grade(self, outputs: Mapping[PlannedRun, RunOutput]) -> None:
        """Grade all that can be graded; then raise the cap or failure that got in the way."""
        await together(
            self._grade(planned, output, assertion)
            for planned, output in outputs.items()
            for assertion in planned.case.assertions
            if output.observation.error is None
        )
        if self._stop:
            raise self._stop

    def estimate(self) -> Estimate | None:
        """The cost of one grading, before its output is known."""
        return self._grader.estimate(_USUAL_PROMPT) if self._grader else None

    def new_gradings(self, planned: PlannedRun, output: RunOutput | None) -> int:
        """A run's sentences that have no stored grade. `output` is None before the run."""
        sentences = [each for each in planned.case.assertions if each.type == "sentence"]
        if output is None:
            return len(sentences)
        materials = (material_for(planned.case, each, output) for each in sentences)
        return sum(not self._stored(self._sentence_key(m)) for m in materials if m)

    def require_gradings(self, outputs: Mapping[PlannedRun, RunOutput]) -> None:
        """Stop where the grader failed too often for a score to mean anything."""
        grades = [
            grade
            for (planned, assertion), grade in self._grades.items()
            if assertion.type == "sentence" and planned in outputs
        ]
        errors = [grade for grade in grades if grade.outcome == "error"]
        if len(errors) > len(grades) * MOST_UNANSWERED:
            raise HostError(
                f"The grader failed on {len(errors)} of {len(grades)} sentences, too many to "
                f"judge. One error: {errors[0].evidence}. Run this again, or name another --grader."
            )

    def case_run(self, planned: PlannedRun, output: RunOutput) -> CaseRun:
        observation, target = output.observation, planned.setup.target
        answered = observation.error is None
        tokens = observation.usage.input_tokens, observation.usage.output_tokens
        grades = tuple(self._final(planned, output, each) for each in planned.case.assertions)
        void = set_aside(grades, observation.limits)
        return CaseRun(
            case=planned.case.id,
            arm=planned.setup.arm,
            host=planned.host.info.label,
            model=observation.model,
            number=planned.repeat + 1,
            error=observation.error,
            limits=observation.limits,
            set_aside=void is not None,
            triggered=target in observation.loaded if target and answered else None,
            loaded=observation.loaded,
            tools=observation.tools,
            reply=observation.reply,
            files=tuple(_described(name, data) for name, data in output.outputs.written.items()),
            total_tokens=None if None in tokens else sum(filter(None, tokens)),
            duration_ms=None if observation.seconds is None else round(observation.seconds * 1000),
            grades=void or grades,
        )

    def _final(self, planned: PlannedRun, output: RunOutput, assertion: Assertion) -> Grade:
        if error := output.observation.error:
            grade = graded(assertion, None, f"the run failed ({error.kind}): {error.message}")
        elif assertion.type in ("sentence", "command"):
            grade = self._grades.get((planned, assertion)) or _ungraded(assertion, "stopped first")
        else:
            grade = self._grade_scripted(planned, output, assertion)
        subject = planned.setup.subject
        if assertion.type == "skill_used" and any(same_name(v, subject) for v in assertion.values):
            # Its own loading must not count as better work: the baseline may have nothing to load.
            if planned.setup.preamble:
                grade = _ungraded(assertion, "with --inline there is nothing to load")
            return grade.model_copy(update={"signal": "trigger"})
        return grade

    def _grade_scripted(
        self, planned: PlannedRun, output: RunOutput, assertion: Assertion
    ) -> Grade:
        # Repeats often give the same output, and a slow pattern should cost its time only once.
        observation = output.observation
        key = assertion, planned.variant, observation.outputs, observation.tools, observation.loaded
        if key not in self._scripted:
            self._scripted[key] = grade_scripted(assertion, output)
        return self._scripted[key]

    async def _grade(self, planned: PlannedRun, output: RunOutput, assertion: Assertion) -> None:
        if assertion.type == "sentence":
            self._grades[planned, assertion] = await self._grade_sentence(
                planned, output, assertion
            )
        elif assertion.type == "command":
            self._grades[planned, assertion] = await self._grade_command(planned, output, assertion)
        else:
            async with self._locks["scripted"]:  # in a thread, so that Ctrl-C is heard
                await asyncio.to_thread(self._grade_scripted, planned, output, assertion)

    async def _grade_command(
        self, planned: PlannedRun, output: RunOutput, assertion: Assertion
    ) -> Grade:
        command = self._commands[planned.case.id, assertion]
        seen = (
            self._runner.key(planned.host.info),
            planned.input_digests,
            output.observation.outputs,
        )
        key = fingerprint("check", command.version, seen)
        async with self._locks[key], self._processors:
            stored = self._stored(key)
            return self._keep(key, assertion, stored or await command.grade(output))

    async def _grade_sentence(
        self, planned: PlannedRun, output: RunOutput, assertion: Assertion
    ) -> Grade:
        if self._grader is None:
            return _ungraded(assertion, NO_GRADER)
        material = material_for(planned.case, assertion, output)
        if material is None:
            too_long = f"the output is over {MAX_SHOWN_CHARS:,} characters; script this assertion"
            return graded(assertion, None, too_long)
        key = self._sentence_key(material)
        async with self._locks[key]:
            try:
                grade = self._stored(key) or await self._ask(self._grader, material, assertion)
            except CapReachedError as cap:
                self._stop = self._stop or cap
                return _ungraded(assertion, cap)
            except HostError as failure:
                self._stop = self._stop or failure
                return graded(assertion, None, str(failure))
            return self._keep(key, assertion, grade)

    async def _ask(self, grader: TextModel, material: Material, assertion: Assertion) -> Grade:
        for _ in range(GRADER_TRIES):
            grade, answered = await grade_sentence(grader, material, assertion)
            if grade.passed is not None or (grader.info.retries and not answered):
                break
            if answered:
                material = {**material, "last_answer": grade.evidence.partition(":")[0]}
        return grade

    def _sentence_key(self, material: Material) -> str:
        assert self._grader is not None
        return fingerprint("grading", self._runner.key(self._grader.info), grading_prompt(material))

    def _stored(self, key: str) -> Grade | None:
        text = self._runner.records.reply(key)
        return Grade.model_validate_json(text) if text else None

    def _keep(self, key: str, assertion: Assertion, grade: Grade) -> Grade:
        if grade.passed is not None:
            self._runner.records.add_reply(key, grade.model_dump_json())
        return graded(assertion, grade.passed, grade.evidence)


def _ungraded(assertion: Assertion, why: object) -> Grade:
    return Grade(
        text=assertion.text, signal=assertion.signal, outcome="ungraded", evidence=str(why)
    )


def _described(name: str, data: bytes) -> OutputFile:
    text = as_text(data)
    preview = text and redact(text[: 2 * _PREVIEW_CHARS])
    if preview and len(preview) > _PREVIEW_CHARS:
        preview = f"{preview[:_PREVIEW_CHARS]}\n[the rest is in the run's folder]"
    return OutputFile(path=name, size=len(data), preview=preview)
