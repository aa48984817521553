"""The events of `gemini --output-format stream-json`."""

import json
import re
from contextlib import suppress
from pathlib import Path

from optimizer.core.observation import Usage
from optimizer.hosts.agents.transcript import (
    Event,
    Failure,
    FailureKind,
    Step,
    Transcript,
    UnknownEventError,
    api_failure,
)
from optimizer.hosts.prices import total_usage

WRITING_TOOLS = ("write_file", "replace")
# It exits with the HTTP status, of which only the low byte survives on POSIX.
_STATUSES = {status % 256: status for status in (401, 402, 403, 404, 429, 500, 502, 503, 504)}
_AUTH_EXIT, _CONFIG_EXIT = 41, 52
_REFUSED_LOGIN = re.compile(r"IneligibleTierError.*|This client is no longer supported.*")


class GeminiTranscript(Transcript):
    def __init__(self, max_turns: int, sessions: Path) -> None:
        super().__init__(max_turns)
        self._sessions = sessions
        self._unanswered: set[str] = set()
        self._calls: dict[str, Event] = {}
        self._pieces: list[str] = []
        self._complaint = ""
        self._failed = False

    def read(self, event: Event) -> None:
        match event["type"]:
            case "init":
                self.model = event.get("model")
            case "message":
                self._pieces += [event["content"]] if event["role"] == "assistant" else []
            case "tool_use":
                self._flush()
                self._calls[event["tool_id"]] = event
                self._unanswered.add(event["tool_id"])
                self.call(event["tool_name"], event.get("parameters"))
            case "tool_result":
                if event["status"] == "success":
                    self._read_call(self._calls[event["tool_id"]])
                else:
                    self._read_refusal(event)
                self._unanswered.discard(event["tool_id"])
                # Without its usage so far, a run that we ended would go uncounted.
                if not self._unanswered and self._read_saved_usage():
                    self.end_turn()
            case "error":
                self._complaint = event["message"]
            case "result":
                self._read_result(event)
            case _:
                raise UnknownEventError

    def _read_saved_usage(self) -> bool:
        """Its events give the usage only at the end. The saved conversation has each turn's."""
        turns: dict[str, Usage] = {}
        for file in self._sessions.glob("*/chats/**/*.jsonl"):
            for line in file.read_bytes().splitlines():
                with suppress(ValueError, LookupError, TypeError):
                    message = json.loads(line)
                    turns[message["id"]] = _usage(message["tokens"])
                    if file.parent.name == "chats":  # a subagent's lies deeper
                        self.model = message["model"]
        if turns:
            self.usage = total_usage(turns.values())
        return bool(turns)

    def _read_refusal(self, result: Event) -> None:
        tool = self._calls.get(result["tool_id"], {}).get("tool_name")
        if tool == "run_shell_command":
            self.refused.add("shell")
        elif tool in WRITING_TOOLS and re.search("workspace|policy", str(result.get("error"))):
            self.refused.add("write")

    def _read_call(self, call: Event) -> None:
        parameters = call["parameters"]
        match call["tool_name"]:
            case "activate_skill":
                self.steps.append(Step("skill", parameters["name"]))
            case "read_file":  # the event leaves the file's text out
                self.steps.append(Step("file", parameters["file_path"]))

    def _read_result(self, event: Event) -> None:
        stats, error = event.get("stats") or {}, event.get("error") or {}
        read, written = stats.get("input_tokens"), stats.get("output_tokens")
        if read is not None and stats.get("total_tokens"):
            written = max(written or 0, stats["total_tokens"] - read)  # thinking is only in here
        self.usage = Usage(
            input_tokens=read,
            output_tokens=written,
            cache_read_tokens=stats.get("cached"),
        )
        if models := stats.get("models"):  # a small model may have chosen the one that answered
            self.model = max(models, key=lambda name: models[name].get("input_tokens", 0))
        self.complete = event["status"] == "success"
        self.out_of_turns = error.get("type") == "FatalTurnLimitedError"
        self._failed = not (self.complete or self.out_of_turns)
        self._complaint = error.get("message") or self._complaint

    def _flush(self) -> None:
        self.say("".join(self._pieces))
        self._pieces.clear()

    def finish(self, returncode: int | None, stderr: str) -> None:
        self._flush()
        if self.usage.input_tokens is None:
            self._read_saved_usage()
        if self.failure:
            return
        if returncode and (refusal := _REFUSED_LOGIN.search(f"{self._complaint}\n{stderr}")):
            self.failure = Failure("login", refusal[0])
        elif returncode in (_AUTH_EXIT, _CONFIG_EXIT):
            kind: FailureKind = "login" if returncode == _AUTH_EXIT else "setup"
            self.failure = Failure(kind, self._complaint or stderr)
        elif self._failed and "empty response" in self._complaint:
            self.complete = True
        elif self._failed:
            self.failure = api_failure(self._complaint, _STATUSES.get((returncode or 0) % 256))
            self.throttled = self.failure.kind == "rate_limit"


def _usage(tokens: Event) -> Usage:
    return Usage(
        input_tokens=tokens["input"],
        output_tokens=max(tokens["output"], tokens["total"] - tokens["input"]),
        cache_read_tokens=tokens.get("cached"),
    )
