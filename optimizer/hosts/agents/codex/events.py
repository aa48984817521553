"""The events of `codex exec --json`, and the session files that say what the events leave out.

The events show neither where a turn ends, nor what a subagent read.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter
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

_TOOLS = {"command_execution": "shell", "file_change": "apply_patch", "web_search": "web_search"}
_NAMED_TOOLS = ("collab_tool_call", "mcp_tool_call")
_QUIET_ITEMS = ("reasoning", "todo_list", "error")
_BUILT_IN_SKILL = re.compile(r"\.system[/\\]+([\w-]+)[/\\]+SKILL\.md")
_LISTED_SKILL = re.compile(r"^- (.+?): .*\(file: ", re.M)
_BLOCKED_WRITE = re.compile(r": (Read-only file system|Operation not permitted)|patch rejected: ")
_BLOCKED_READ = re.compile(
    r"^(?:bwrap|sandbox-exec): .*|^(?:cat|sed|head): .*SKILL\.md.*(?:denied|not permitted)", re.M
)
_STATUS = re.compile(r"status:? (\d{3})\b")
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.I)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MOST_RETRIES = 2


@dataclass
class _Session:
    tail: Tail
    is_subagent: bool = False
    turns: int = 0
    unanswered: set[str] = field(default_factory=set)


class CodexTranscript(Transcript):
    polls = True

    def __init__(self, max_turns: int, sessions: Path) -> None:
        super().__init__(max_turns)
        self._folder = sessions
        self._sessions: dict[Path, _Session] = {}
        self._recorded: list[tuple[str, Step]] = []
        self._usages: dict[str, Usage] = {}
        self._retries = 0

    def read(self, event: Event) -> None:
        match event["type"]:
            case "item.completed":
                self._read_item(event["item"])
            case "turn.completed":
                self.complete, self.usage = True, _usage(event.get("usage") or {})
            case "turn.failed":
                self.failure = _failure(event["error"]["message"])
                self.throttled |= self.failure.kind == "rate_limit"
            case "error":
                self._read_retry(event["message"])
            case "thread.started" | "turn.started" | "item.started" | "item.updated":
                pass
            case _:
                raise UnknownEventError

    def _read_item(self, item: Event) -> None:
        kind = item["type"]
        if kind != "error":
            self._retries = 0
        if kind == "agent_message":
            self.say(item["text"])
        elif kind in _TOOLS or kind in _NAMED_TOOLS:
            arguments = item.get("command") or item.get("changes") or item.get("arguments")
            self.call(_TOOLS.get(kind) or item["tool"], arguments)
        elif kind not in _QUIET_ITEMS:
            raise UnknownEventError
        if kind == "command_execution":
            self.steps.append(self._output(item["aggregated_output"]))
            if item.get("exit_code") == 0:
                names = _BUILT_IN_SKILL.findall(item["command"])
                self.steps += [Step("built_in", name) for name in names]

    def _read_retry(self, message: str) -> None:
        failure = _failure(message)
        self.throttled |= failure.kind == "rate_limit"
        # After trouble with a WebSocket, Codex falls back to plain HTTP.
        if not re.search(r"websocket|wss?://", message, re.I):
            self._retries += message.startswith("Reconnecting")
            if self._retries > _MOST_RETRIES or (self._retries and failure.kind == "login"):
                self.give_up(failure)

    def _output(self, text: str) -> Step:
        if blocked := _BLOCKED_READ.search(text):
            self.give_up(
                Failure("setup", f"its sandbox keeps it from reading skills: {blocked[0]}")
            )
        if _BLOCKED_WRITE.search(text):
            self.refused.add("write")
        return Step("output", text)

    def poll(self) -> None:
        for path in sorted(self._folder.glob("*/*/*/*.jsonl")):
            session = self._sessions.setdefault(path, _Session(Tail(path)))
            for line in session.tail.new_lines():
                # The format is Codex's own affair. Where it changes, the events still hold.
                with suppress(ValueError, LookupError, TypeError, AttributeError):
                    self._read_record(session, json.loads(line))

    def _read_record(self, session: _Session, record: Event) -> None:
        payload, step = record["payload"], None
        kind = payload.get("type", "") if record["type"] == "response_item" else record["type"]
        if kind == "token_usage_record":
            self._usages[payload["response_id"]] = _usage(payload["usage"])
            if not self.complete:
                self.usage = total_usage(self._usages.values())
        elif session.turns >= self.max_turns and not session.is_subagent:
            return
        elif kind == "session_meta" and payload.get("parent_thread_id"):
            session.is_subagent = True
        elif kind == "turn_context":
            self.model = self.model or payload["model"]
        elif kind == "message" and payload["role"] != "assistant":
            text = _text_of(payload["content"])
            if "<skills_instructions>" in text and self.listed is None:
                self.listed = frozenset(_LISTED_SKILL.findall(text)) or None
            elif text.startswith("<skill>"):  # the prompt named it with a `$`
                step = Step("output", text)
        elif kind in ("function_call", "custom_tool_call"):
            session.unanswered.add(payload["call_id"])
        elif kind.endswith("_call_output"):
            # A script may print a command's result as JSON.
            text = re.sub(r'\\n|"output": ?"', "\n", _text_of(payload["output"]))
            step = self._output(text.replace("\\t", "\t"))
            session.unanswered.discard(payload["call_id"])
            session.turns += not session.unanswered
            if session.turns >= self.max_turns and not session.is_subagent:
                self.out_of_turns = self.stop = True
        if step:
            self._recorded.append((record["timestamp"], step))
        if kind.endswith("_call_output") and not (session.unanswered or self.complete):
            self.end_turn()

    def steps_so_far(self) -> list[Step]:
        return [*(step for _, step in sorted(self._recorded, key=itemgetter(0))), *self.steps]

    def finish(self, returncode: int | None, stderr: str) -> None:
        self.poll()
        if self.out_of_turns:
            # A quick model may have got further before it was stopped.
            self.steps = [step for step in self.steps if step.kind == "built_in"]
            self.failure = self.failure if self.failure and self.failure.kind == "setup" else None
        recorded_usage = total_usage(self._usages.values())
        if (recorded_usage.input_tokens or 0) > (self.usage.input_tokens or 0):
            self.usage = recorded_usage
        if returncode and not self.failure and re.search(r"config\.toml|unexpected arg", stderr):
            self.failure = Failure("setup", stderr)


def _text_of(content: str | list[Event]) -> str:
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def _usage(usage: Event) -> Usage:
    return Usage(
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        cache_read_tokens=usage.get("cached_input_tokens"),
        cache_write_tokens=usage.get("cache_write_input_tokens"),
    )


def _failure(message: str) -> Failure:
    status = _STATUS.search(message)
    return api_failure(message, int(status[1]) if status else None, _reset_time(message))


def _reset_time(message: str) -> datetime | None:
    """Codex gives it in English, in local time, to the minute, and with no date if it is today."""
    found = _RESET.search(message)
    if not found:
        return None
    day, year, clock = found.groups()
    hour, minute = map(int, clock[:-3].split(":"))
    hour = hour % 12 + 12 * clock.upper().endswith("PM")
    moment = datetime.now().replace(hour=hour, minute=minute, second=59, microsecond=0)
    if day:
        moment = moment.replace(int(year), _MONTHS.index(day[:3].lower()) + 1, int(day[4:]))
    return moment.astimezone()
