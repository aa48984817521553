"""The events of `opencode run --format json`, in versions 1 and 2."""

import re
from pathlib import Path

from optimizer.core.observation import Usage
from optimizer.hosts.agents.transcript import (
    Event,
    Failure,
    Step,
    Tail,
    Transcript,
    UnknownEventError,
    api_failure,
)
from optimizer.hosts.prices import total_usage

_STREAM_ERROR = re.compile(r'message="stream error".* error\.error="?(.*?)"?$')
_SKILL_NAME = re.compile(r'<skill_content name="(.*)">')
_SHELLS, _WRITERS = {"bash", "shell"}, ("write", "edit", "apply_patch", "patch")
_DENIAL = re.compile(r"rule which prevents|Permission denied: ")
_MOST_STREAM_ERRORS = 2
_FREE_TIER = re.compile(r"FreeTierError|free tier can only be used")
_NO_FREE_MODELS = (
    "its free models answer only when its shell is on offer, and nothing would confine that "
    "shell. Name another model: opencode:PROVIDER/MODEL"
)


class OpencodeTranscript(Transcript):
    polls = True

    def __init__(self, max_turns: int, log: Path) -> None:
        super().__init__(max_turns)
        self._log = Tail(log)
        self._started: list[tuple[str, Step]] = []
        self._turns = self._starts = 0
        self._stream_errors = 0

    def read(self, event: Event) -> None:
        match event["type"]:
            case "text":
                self.say(event["part"]["text"])
            case "tool_use":
                self._read_call(event["part"])
            case "step_finish":
                self._read_turn(event["part"])
            case "error":
                data = event["error"].get("data") or event["error"]
                message = data.get("message") or event["error"]["name"]
                self._fail(_failure(message, data.get("statusCode") or data.get("status")))
            case "step_start":
                self._read_start()
            case "reasoning":
                pass
            case _:
                raise UnknownEventError

    def _read_start(self) -> None:
        """Version 2 retries for minutes, and shows it only by starting the step again."""
        self._starts += 1
        if self._starts > _MOST_STREAM_ERRORS:
            self.throttled = True  # for all that is known
            self.give_up(Failure("api", "its model keeps failing, and it does not say why"))

    def _read_call(self, part: Event) -> None:
        state = part["state"]
        self.call(part["tool"], state.get("input"))
        # A call to a tool that is not on offer is reported as one to `invalid`.
        if part["tool"] in _SHELLS or str((state.get("input") or {}).get("tool")) in _SHELLS:
            self.refused.add("shell")
        elif part["tool"] in _WRITERS and _DENIAL.search(state.get("error", "")):
            self.refused.add("write")
        if state["status"] != "completed":
            if part["tool"] == "skill" and "ripgrep" in state.get("error", ""):
                self.give_up(Failure("setup", f"its skill tool fails: {state['error']}"))
        else:
            # In version 2, `id` is the model's own for the call.
            self._started.append((part.get("partID") or part["id"], _step(part["tool"], state)))

    def _read_turn(self, part: Event) -> None:
        tokens, cache = part["tokens"], part["tokens"]["cache"]
        usage = Usage(
            input_tokens=tokens["input"] + cache["read"] + cache["write"],
            output_tokens=tokens["output"] + tokens["reasoning"],
            cache_read_tokens=cache["read"],
            cache_write_tokens=cache["write"],
            cost=part.get("cost"),
        )
        self.usage = total_usage([self.usage, usage])
        self._turns += 1
        self._stream_errors = self._starts = 0
        self.complete = part["reason"] != "tool-calls"
        if not self.complete and self._turns >= self.max_turns:
            self.out_of_turns = self.stop = True
        elif not self.complete:
            self.end_turn()

    def steps_so_far(self) -> list[Step]:
        # Calls are reported as they end, and their ids are in the order in which they began.
        return [step for _, step in sorted(self._started)]

    def poll(self) -> None:
        # It retries for over a minute, and tells only its log.
        for line in self._log.new_lines():
            if (found := _STREAM_ERROR.search(line)) and not self.out_of_turns:
                self.lines.append(line)
                failure = _failure(found[1], None)
                self.throttled |= failure.kind == "rate_limit"
                self._stream_errors += 1
                if self._stream_errors >= _MOST_STREAM_ERRORS:
                    self._fail(failure)

    def _fail(self, failure: Failure) -> None:
        self.throttled |= failure.kind == "rate_limit"
        self.give_up(failure)

    def finish(self, returncode: int | None, stderr: str) -> None:
        if returncode and not self.failure and re.search(r"Config|not found", stderr):
            self.failure = Failure("setup", stderr)


def _step(tool: str, state: Event) -> Step:
    given = state["input"]
    if tool == "skill":
        # Version 2 is called by the skill's folder, and answers with its name.
        named = _SKILL_NAME.match(state["output"]) if "id" in given else None
        return Step("skill", named[1] if named else given.get("id") or given["name"])
    return Step("output", state["output"])


def _failure(message: str, status: int | None) -> Failure:
    if _FREE_TIER.search(message):
        return Failure("setup", _NO_FREE_MODELS)
    return api_failure(message, status)
