"""The events of `claude -p --output-format stream-json`."""

import re
from collections import Counter
from datetime import UTC, datetime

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

_QUIET_EVENTS = (
    "auth_status",
    "keep_alive",
    "prompt_suggestion",
    "tool_progress",
    "tool_use_summary",
)
_QUIET_BLOCKS = ("thinking", "server_tool_use", "_tool_result")
_REFUSED_TO_START = r"sandbox required|unknown option"
_BROKEN_SANDBOX = "Sandbox is required but failed"
_SHORTER_TMPDIR = " A socket's path holds only 107 bytes: set TMPDIR to a short path, such as /tmp."
_DENIAL = re.compile(r"permission (to use|denied)|requested permissions", re.I)
_SHELLS, _WRITERS = ("Bash", "PowerShell"), ("Write", "Edit", "NotebookEdit")
_OVERAGE = "further runs would be paid from extra usage credits. To allow that, give --max-cost"
_API_ERRORS: dict[str | None, FailureKind] = {
    "usage_limit_reached": "usage_limit",
    "no_credential": "login",
    "connection_failed": "unreachable",
}


class ClaudeTranscript(Transcript):
    def __init__(self, max_turns: int, *, allows_overage: bool) -> None:
        super().__init__(max_turns)
        self._allows_overage = allows_overage
        self._calls: dict[str, Event] = {}
        self._outputs: dict[str, str] = {}
        """Of the calls that succeeded."""
        self._failed: set[str] = set()
        self._denied: set[str] = set()
        self._not_offered: set[str] = set()
        self._usages: dict[str, Usage] = {}
        self._streaming: str | None = None
        """The id of the message that is coming in."""
        self._subagent_turns: Counter[str] = Counter()
        self._resets_at: datetime | None = None

    def read(self, event: Event) -> None:
        match event["type"]:
            case "system":
                self._read_system(event)
            case "assistant":
                self._read_assistant(event)
            case "user":
                self._read_results(event)
            case "rate_limit_event":
                self._read_limit(event["rate_limit_info"])
            case "stream_event":
                self.lines.pop()  # the same text comes again, whole
                if not event.get("parent_tool_use_id"):
                    self._read_piece(event.get("event") or {})
            case "result":
                self._read_result(event)
            case other if other not in _QUIET_EVENTS:
                raise UnknownEventError

    def _read_system(self, event: Event) -> None:
        match event.get("subtype"):
            case "init":
                self.listed = frozenset(event["skills"]) if "skills" in event else None
                # The rest is the same for every run, and names the account's set-up.
                self.lines[-1] = '{"type":"system","subtype":"init"}'
            case "api_retry":
                self.throttled |= event.get("error_status") == 429
            case "permission_denied":
                self._denied.add(event["tool_use_id"])
            case "model_refusal_fallback" | "model_refusal_no_fallback":
                model = event.get("original_model")
                self.give_up(Failure("no_decision", f"{model} refused the prompt"))
            case "model_fallback":
                model = event.get("original_model")
                self.give_up(Failure("api", f"another model would have answered for {model}"))

    def _read_limit(self, limit: Event) -> None:
        if limit.get("status") == "rejected" and limit.get("resetsAt"):
            self._resets_at = datetime.fromtimestamp(limit["resetsAt"], UTC)
        if limit.get("isUsingOverage") and not self._allows_overage:
            self.give_up(Failure("usage_limit", _OVERAGE, self._resets_at))

    def _read_piece(self, piece: Event) -> None:
        """Only the end of a message's stream says how many tokens the model wrote."""
        if piece.get("type") == "message_start":
            self._streaming = piece["message"]["id"]
            self._note_usage(self._streaming, _usage(piece["message"].get("usage") or {}))
        elif piece.get("type") == "message_delta" and self._streaming in self._usages:
            written = {"output_tokens": (piece.get("usage") or {}).get("output_tokens")}
            self._note_usage(
                self._streaming, self._usages[self._streaming].model_copy(update=written)
            )
            if piece["delta"].get("stop_reason") == "tool_use":
                self.end_turn()  # by the tools' results, its next request may be on the way

    def _note_usage(self, message: str, usage: Usage) -> None:
        self._usages[message] = usage
        self.usage = total_usage(self._usages.values())

    def _read_assistant(self, event: Event) -> None:
        message, parent = event["message"], event.get("parent_tool_use_id")
        if event.get("is_api_error_message") or message.get("model") == "<synthetic>":
            return
        if not parent:
            self.model = message.get("model")
        elif message.get("id") not in self._usages:
            # `--max-turns` does not bind a subagent.
            self._subagent_turns[parent] += 1
            if self._subagent_turns[parent] > self.max_turns:
                self.out_of_turns = self.stop = True
                return
        if message.get("id") not in self._usages:
            self._note_usage(message.get("id"), _usage(message.get("usage") or {}))
        for block in message["content"]:
            if block["type"] == "tool_use":
                self._calls[block["id"]] = {"name": block["name"], "input": dict(block["input"])}
                self.call(block["name"], block["input"])
                if parent:
                    self._outputs.setdefault(parent, "")
            elif block["type"] == "text":
                self.say("" if parent else block["text"])
            elif not block["type"].endswith(_QUIET_BLOCKS):
                raise UnknownEventError

    def _read_results(self, event: Event) -> None:
        content = event["message"]["content"]
        for block in [] if isinstance(content, str) else content:
            if block["type"] != "tool_result":
                continue
            output = block.get("content", "")
            if not isinstance(output, str):
                output = "\n".join(part.get("text", "") for part in output)
            if output.startswith(_BROKEN_SANDBOX):
                remedy = _SHORTER_TMPDIR if "bridge sockets" in output else ""
                self.give_up(Failure("setup", output + remedy))
            elif block.get("is_error"):
                self._failed.add(block["tool_use_id"])
                if _DENIAL.search(output):
                    self._denied.add(block["tool_use_id"])
                elif "No such tool available" in output:
                    self._not_offered.add(block["tool_use_id"])
            else:
                self._outputs[block["tool_use_id"]] = output
        if self._calls and self._calls.keys() <= self._outputs.keys() | self._failed:
            self.end_turn()

    def _read_result(self, event: Event) -> None:
        self._denied.update(call["tool_use_id"] for call in event.get("permission_denials") or ())
        models = [_model_usage(usage) for usage in (event.get("modelUsage") or {}).values()]
        tokens = total_usage(models) if models else _usage(event.get("usage") or {})
        self.usage = tokens.model_copy(update={"cost": event.get("total_cost_usd")})
        if event.get("subtype") == "error_max_turns":
            self.out_of_turns = True
        elif event.get("is_error"):  # `subtype` says "success" even then
            status = event.get("api_error_status")
            message = str(event.get("result") or event.get("errors") or event.get("subtype"))
            kind = _API_ERRORS.get(event.get("api_error"))
            self.throttled |= status == 429
            self.failure = self.failure or (
                Failure(kind, message, self._resets_at)
                if kind
                else api_failure(message, status, self._resets_at)
            )
        else:
            self.complete = True
            if event.get("num_turns") != 0 and not self.closing:  # 0: no model was asked
                self.say(event.get("result") or "")

    def finish(self, returncode: int | None, stderr: str) -> None:
        if self.usage.input_tokens is None:
            self.usage = total_usage(self._usages.values())
        if returncode and not self._usages and re.search(_REFUSED_TO_START, stderr):
            self.failure = Failure("setup", stderr)
        for key, call in self._calls.items():
            denied = key in self._denied
            if call["name"] in _SHELLS and (denied or key in self._not_offered):
                self.refused.add("shell")
            elif call["name"] in _WRITERS and denied:
                self.refused.add("write")
            elif (
                call["name"] == "Skill"
                and "skill" not in call["input"]
                and (denied or key not in self._failed)
            ):
                self.give_up(Failure("format", f"a Skill call of unknown shape: {call}"))

    def steps_so_far(self) -> list[Step]:
        steps = []
        for key, call in self._calls.items():
            denied = key in self._denied
            # A call to a skill has no result if a limit ended the run first. The choice was made.
            chosen = call["name"] == "Skill" and key not in self._failed
            if not (denied or chosen or key in self._outputs):
                continue
            if call["name"] == "Skill":
                name = str(call["input"].get("skill", "")).strip().removeprefix("/")
                steps.append(Step("skill", name, denied))
            elif call["name"] in ("Agent", "Task"):
                steps.append(Step("agent", str(call["input"].get("subagent_type")), denied))
            elif not denied:
                steps.append(Step("output", self._outputs[key]))
        return steps


def _usage(usage: Event) -> Usage:
    if "input_tokens" not in usage:
        return Usage()
    read = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=usage["input_tokens"] + read + written,
        output_tokens=usage.get("output_tokens"),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )


def _model_usage(usage: Event) -> Usage:
    return _usage(
        {
            "input_tokens": usage.get("inputTokens", 0),
            "output_tokens": usage.get("outputTokens"),
            "cache_read_input_tokens": usage.get("cacheReadInputTokens"),
            "cache_creation_input_tokens": usage.get("cacheCreationInputTokens"),
        }
    )
