"""One run of a model behind an API: its turns, its tool calls and what it loads."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from posixpath import dirname, normpath

from optimizer.core.collection import Collection, Skill
from optimizer.core.observation import Observation, RunError, RunLimit, call_line
from optimizer.hosts.chat.conversation import (
    Chat,
    Request,
    Tool,
    ToolCall,
    ToolResult,
    Turn,
    user_message,
)
from optimizer.hosts.chat.files import FILE_TOOLS, FileTools, OutsideError, ToolError
from optimizer.hosts.chat.prompt import AGENT_TOOL, SKILL_TOOL
from optimizer.hosts.offer import Offer
from optimizer.hosts.prices import total_usage
from optimizer.hosts.staging import marked_body

MAX_RESULT_CHARS = 100_000
TRIGGER_TOKENS = 4_000
"""The most that a turn of a trigger run may write, thinking included."""
_CALL_AS_TEXT = re.compile(r'<tool_call>|<function=Skill|"name"\s*:\s*"Skill"')


@dataclass(frozen=True)
class TaskSetup:
    """What a task has, and a trigger run has not."""

    files: FileTools
    paths: Mapping[str, str]
    """Skill name to the path at which the model can read it."""


class _UnansweredError(Exception):
    def __init__(self, error: RunError) -> None:
        self.error = error


class ChatRun:
    def __init__(
        self,
        chat: Chat,
        collection: Collection,
        offer: Offer,
        turns: int,
        work: TaskSetup | None = None,
    ) -> None:
        self._chat, self._collection, self._offer, self._work = chat, collection, offer, work
        self._turns_left = turns
        self._max_tokens, self._seconds = (16_000, 600) if work else (TRIGGER_TOKENS, 120)
        self._turns: list[Turn] = []
        self._loaded: dict[str, None] = {}
        self._events: list[Mapping[str, object]] = []
        self._throttled = False
        self._limits: set[RunLimit] = set()

    async def observe(
        self,
        system: str,
        tools: Sequence[Tool],
        prompt: str,
        on_turn: Callable[[], None] = lambda: None,
    ) -> Observation:
        started, error, reply = time.monotonic(), None, ""
        try:
            reply = await self._converse(system, tools, prompt, on_turn)
        except _UnansweredError as unanswered:
            error = unanswered.error
            self._note_error(error)
        calls = [call for turn in self._turns for call in turn.calls]
        return Observation(
            loaded=() if error else tuple(self._loaded),
            reply=reply,
            tools=tuple(call.name for call in calls),
            calls=tuple(call_line(call.name, call.input) for call in calls) if self._work else (),
            limits=tuple(sorted(self._limits)) if self._work else (),
            error=error,
            usage=total_usage(turn.usage for turn in self._turns),
            model=self._turns[-1].model if self._turns else None,
            seconds=time.monotonic() - started,
            throttled=self._throttled,
            trace="".join(json.dumps(event, ensure_ascii=False) + "\n" for event in self._events),
        )

    async def _converse(
        self, system: str, tools: Sequence[Tool], prompt: str, on_turn: Callable[[], None]
    ) -> str:
        """Returns a task's last words, or all that was said in a trigger run."""
        messages, said = [user_message(prompt)], []
        self._events.append(messages[0])

        def on_retry(error: RunError) -> None:
            self._note_error(error)
            on_turn()  # those who wait for it hold money that the next try may need

        while self._turns_left:
            self._turns_left -= 1
            request = Request(tuple(messages), self._max_tokens, system, tools)
            turn = await self._chat.ask(request, self._seconds, on_retry)
            on_turn()
            if isinstance(turn, RunError):
                raise _UnansweredError(turn)
            self._turns.append(turn)
            self._events.append({**turn.message, "end": turn.end})
            said += [turn.text] if turn.text.strip() else []
            before = len(self._loaded)
            results = [await self._use(call, tools) for call in turn.calls if turn.end != "refused"]
            if problem := self._problem_in(turn):
                raise _UnansweredError(problem)
            if turn.problem or not results or self._is_settled(results, before):
                break
            answers = self._chat.api.answers(results)
            self._events += answers
            messages += [turn.message, *answers]
        else:
            self._limits.add("turns")
        return "\n\n".join(said[-1:] if self._work else said)

    def _problem_in(self, turn: Turn) -> RunError | None:
        if self._work:
            silent_after_work = turn.end == "done" and len(self._turns) > 1
            return None if silent_after_work else turn.problem
        if self._loaded.keys() - self._collection.routers:
            return None  # the decision has been seen, whatever became of the rest
        if not turn.calls and _CALL_AS_TEXT.search(turn.text):
            message = "a tool call came as plain text; turn on the server's support for tool calls"
            return RunError(kind="format", message=message)
        return turn.problem

    def _is_settled(self, results: Sequence[ToolResult], loaded_before: int) -> bool:
        """Whether another turn of a trigger run would be paid for in vain."""
        if self._work:
            return False
        own = self._offer.names.intersection(skill.name for skill in self._collection.skills)
        repeating = len(self._loaded) == loaded_before and not any(r.failed for r in results)
        return repeating or own <= self._loaded.keys()

    def _note_error(self, error: RunError) -> None:
        self._throttled |= error.kind == "rate_limit"
        self._events.append({"error": error.kind, "message": error.message})

    async def _use(self, call: ToolCall, tools: Sequence[Tool]) -> ToolResult:
        try:
            text = await self._answer(call, tools)
        except ToolError as error:
            if call.name.lower() in ("bash", "shell"):
                self._limits.add("shell")
            elif call.name in ("Write", "Edit") and isinstance(error, OutsideError):
                self._limits.add("write")
            return ToolResult(call, f"Error: {error}", failed=True)
        if len(text) > MAX_RESULT_CHARS:
            text = f"{text[:MAX_RESULT_CHARS]}\n[The rest is left out.]"
        return ToolResult(call, text or "(empty)")

    async def _answer(self, call: ToolCall, tools: Sequence[Tool]) -> str:
        tool = next((tool for tool in tools if tool.name == call.name), None)
        if tool is None:
            raise ToolError(f"There is no tool {call.name}.")
        arguments = {name: value for name, value in call.input.items() if isinstance(value, str)}
        if missing := [name for name in tool.required if name not in arguments]:
            raise ToolError(f"{call.name} needs a string for {', '.join(missing)}.")
        if call.name == SKILL_TOOL.name:
            return self._body_of(self._load(arguments["skill"], "skill"))
        if call.name == AGENT_TOOL.name:
            agent = self._load(arguments["subagent_type"], "agent")
            return await self._delegate(agent, arguments["prompt"])
        assert self._work is not None
        text = await asyncio.to_thread(self._work.files.use, call.name, arguments)
        if call.name == "Read":
            path = normpath(arguments["file_path"])
            self._loaded |= {name: None for name, file in self._work.paths.items() if file == path}
        return text

    def _load(self, asked: str, kind: str) -> Skill:
        name = self._offer.find(asked)
        if name not in self._offer.names or self._collection.by_name[name].kind != kind:
            raise ToolError(f"Unknown {kind}: {asked}")
        self._loaded[name] = None
        return self._collection.by_name[name]

    def _body_of(self, skill: Skill) -> str:
        if self._work:
            folder = dirname(self._work.paths[skill.name])
            return f"Base directory for this skill: {folder}\n\n{skill.body}"
        return marked_body(skill, real=skill.name in self._collection.routers)

    async def _delegate(self, agent: Skill, prompt: str) -> str:
        if not self._work:
            return "The subagent has finished."
        system = f"{agent.body}\n\nThe working folder is {self._work.files.workspace}."
        return await self._converse(system, FILE_TOOLS, prompt, lambda: None)
