"""The events of `copilot --output-format json`, and the OpenTelemetry spans that hold its usage."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

from optimizer.core.observation import Usage
from optimizer.hosts.agents.transcript import (
    Event,
    Failure,
    FailureKind,
    Step,
    Tail,
    Transcript,
    UnknownEventError,
    api_failure,
)
from optimizer.hosts.prices import total_usage

# It has well over a hundred kinds of event. A load shows only in those that are read below.
_QUIET_GROUPS = (
    *("abort", "agent", "assistant", "auto_mode_switch", "capabilities", "command", "commands"),
    *("exit_plan_mode", "hook", "mcp", "model", "pending_messages", "permission"),
    *("prompt_cache_break", "sandbox", "session", "skill", "subagent", "system", "tool"),
    *("tool_search", "ui", "user"),
)
_SHELLS, _WRITERS = ("bash", "powershell"), ("create", "edit", "apply_patch")
_ERROR_TYPES: dict[str | None, FailureKind] = {
    "authentication": "login",
    "authorization": "login",
    "policy": "setup",
    "quota": "usage_limit",
}
_MOST_FAILED_CALLS = 2


class CopilotTranscript(Transcript):
    polls = True

    def __init__(self, max_turns: int, spans: Path) -> None:
        super().__init__(max_turns)
        self._spans = Tail(spans)
        self._calls: dict[str, Event] = {}
        self._steps: dict[str, Step] = {}
        self._turns: Counter[str | None] = Counter()
        """Those that called tools, by subagent."""
        self._answers = self._failed_calls = 0
        self._usages: list[Usage] = []
        self._goes_on = self._between_turns = False

    def read(self, event: Event) -> None:
        data, subagent = event.get("data") or {}, event.get("agentId")
        if event.get("ephemeral") and event["type"] != "model.call_failure":
            self.lines.pop()  # pieces of messages, and the set-up
        match event["type"]:
            case "session.skills_loaded":
                self.listed = frozenset(skill["name"] for skill in data["skills"])
            case "assistant.message":
                self._read_message(data, subagent)
            case "tool.execution_start":
                self._calls[data["toolCallId"]] = data
                self.call(data["toolName"], data.get("arguments"))
            case "tool.execution_complete":
                self._read_outcome(self._calls[data["toolCallId"]], data)
            case "subagent.started":
                self._steps[data["toolCallId"]] = Step("agent", data["agentName"])
            case "assistant.turn_end":
                self._read_turn_end(subagent)
            case "model.call_failure":
                self._read_failed_call(data)
            case "session.error":
                self._read_error(data)
            case "session.model_change" if data.get("cause") == "refusal_fallback":
                self.give_up(
                    Failure("no_decision", f"{data.get('previousModel')} refused the prompt")
                )
            case "result":
                self.complete = event["exitCode"] == 0
            case other if other.partition(".")[0] not in _QUIET_GROUPS:
                raise UnknownEventError

    def _read_message(self, message: Event, subagent: str | None) -> None:
        self._answers += 1
        self._between_turns = False
        self._failed_calls = 0
        if message.get("toolRequests"):
            self._turns[subagent] += 1
        if subagent is None:
            self.model = message.get("model") or self.model
            self._goes_on = bool(message.get("toolRequests"))
            self.say(message["content"])

    def _read_outcome(self, call: Event, outcome: Event) -> None:
        key, tool = call["toolCallId"], call["toolName"]
        denied = (outcome.get("error") or {}).get("code") == "denied"
        if tool == "skill" and (outcome["success"] or denied):
            self._steps[key] = Step("skill", call["arguments"]["skill"], denied)
        elif outcome["success"]:
            self._steps.setdefault(key, Step("output", outcome["result"]["content"]))
        elif denied and tool in _SHELLS:
            self.refused.add("shell")
        elif denied and tool in _WRITERS:
            self.refused.add("write")

    def _read_turn_end(self, subagent: str | None) -> None:
        self.poll()
        if self._turns[subagent] >= self.max_turns:  # it has no limit of its own
            self.out_of_turns = self.stop = True
        elif self._goes_on:
            self._between_turns = True
            self.end_turn()

    def _read_failed_call(self, call: Event) -> None:
        """It would retry for minutes."""
        failure = api_failure(call.get("errorMessage") or "", call.get("statusCode"))
        self._failed_calls += 1
        self.throttled |= failure.kind == "rate_limit"
        if self._failed_calls >= _MOST_FAILED_CALLS or failure.kind == "rate_limit":
            self.give_up(failure)

    def _read_error(self, error: Event) -> None:
        if kind := _ERROR_TYPES.get(error.get("errorType")):
            self.give_up(Failure(kind, error["message"]))
        else:
            self.give_up(api_failure(error["message"], error.get("statusCode")))

    def steps_so_far(self) -> list[Step]:
        return [self._steps[key] for key in self._calls if key in self._steps]

    def poll(self) -> None:
        for line in self._spans.new_lines():
            with suppress(ValueError, LookupError, TypeError):
                attributes = json.loads(line)["attributes"]
                if attributes["gen_ai.operation.name"] == "chat":
                    self._usages.append(_usage(attributes))
        # The file may lag behind the events. A call that it lacks counts as the one before.
        lacking = self._usages[-1:] * (self._answers - len(self._usages))
        self.usage = total_usage([*self._usages, *lacking])
        if self._between_turns:
            self.check_money()

    def finish(self, returncode: int | None, stderr: str) -> None:
        self.poll()
        if returncode and not self.failure and not self._answers:
            if "No authentication information" in stderr:
                self.failure = Failure("login", stderr.strip().partition("\n")[0])
            elif "is not available" in stderr or "unexpected argument" in stderr:
                self.failure = Failure("setup", stderr)


def _usage(attributes: Event) -> Usage:
    return Usage(
        input_tokens=attributes["gen_ai.usage.input_tokens"],
        output_tokens=attributes["gen_ai.usage.output_tokens"],
        cache_read_tokens=attributes.get("gen_ai.usage.cache_read.input_tokens"),
        cache_write_tokens=attributes.get("gen_ai.usage.cache_write.input_tokens"),
    )
