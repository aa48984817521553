"""The events of `claude -p --output-format stream-json`."""

import re
from collections import Counter
from datetime import UTC, datetime

from optimizer.model.observation import Usage
from optimizer.providers.agents.transcript import (
    Event,
    Failure,
    FailureKind,
    Step,
    Transcript,
    UnknownEventError,
    api_failure,
)
from optimizer.providers.prices import total_usage

_QUIET_EVENTS = {
    *("auth_status", "keep_alive", "prompt_suggestion", "stream_event"),
    *("tool_progress", "tool_use_summary"),
}
_QUIET_BLOCKS = ("thinking", "server_tool_use", "_tool_result")
_REFUSED_TO_START = r"sandbox required|unknown option"
_BROKEN_SANDBOX = "Sandbox is required but failed"
_SHORTER_TMPDIR = " A socket's path holds only 107 bytes: set TMPDIR to a short path, such as /tmp."
_DENIAL = re.compile(r"permission (to use|denied)|requested permissions", re.I)
_LIMITS = ("error_max_turns", "error_max_budget_usd")
_API_ERRORS: dict[str | None, FailureKind] = {
    "usage_limit_reached": "usage_limit",
    "no_credential": "login",
    "connection_failed": "unreachable",
}


class ClaudeTranscript(Transcript):
    def __init__(self, max_turns: int) -> None:
        super().__init__(max_turns)
        self._calls: dict[str, Event] = {}
        self._outputs: dict[str, str] = {}
        """Of the calls that succeeded."""
        self._failed: set[str] = set()
        self._denied: set[str] = set()
        self._usages: dict[str, Usage] = {}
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
                limit = event["rate_limit_info"]
                if limit.get("status") == "rejected" and limit.get("resetsAt"):
                    self._resets_at = datetime.fromtimestamp(limit["resetsAt"], UTC)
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
        self._usages[message.get("id")] = _usage(message.get("usage") or {})
        for block in message["content"]:
            if block["type"] == "tool_use":
                self._calls[block["id"]] = {"name": block["name"], "input": dict(block["input"])}
                self.call(block["name"])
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
            else:
                self._outputs[block["tool_use_id"]] = output

    def _read_result(self, event: Event) -> None:
        self._denied.update(call["tool_use_id"] for call in event.get("permission_denials") or ())
        models = [_model_usage(usage) for usage in (event.get("modelUsage") or {}).values()]
        tokens = total_usage(models) if models else _usage(event.get("usage") or {})
        self.usage = tokens.model_copy(update={"cost": event.get("total_cost_usd")})
        if event.get("subtype") in _LIMITS:
            self.out_of_turns = True
        elif event.get("is_error"):  # `subtype` says "success" even then
            status = event.get("api_error_status")
            message = str(event.get("result") or event.get("errors") or event.get("subtype"))
            kind = _API_ERRORS.get(event.get("api_error"))
            self.throttled |= status == 429
            self.failure = (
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
            # A call to a skill has no result if a limit ended the run first. The choice was made.
            chosen = call["name"] == "Skill" and key not in self._failed
            if not (denied or chosen or key in self._outputs):
                continue
            if call["name"] == "Skill":
                if "skill" not in call["input"]:
                    self.give_up(Failure("format", f"a Skill call of unknown shape: {call}"))
                name = str(call["input"].get("skill", "")).strip().removeprefix("/")
                self.steps.append(Step("skill", name, denied))
            elif call["name"] in ("Agent", "Task"):
                self.steps.append(Step("agent", str(call["input"].get("subagent_type")), denied))
            elif not denied:
                self.steps.append(Step("output", self._outputs[key]))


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
