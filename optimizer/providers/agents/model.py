"""An agent program as a text model, so that one login does the whole job."""

from optimizer.config import RunSpec
from optimizer.model.observation import Completion, Provider, RunError, Usage
from optimizer.providers.agents.base import Job
from optimizer.providers.agents.launcher import Launcher
from optimizer.providers.base import TextModel

# It is offered no tools, but a model may still try one before it answers.
_JOB = Job("text", max_turns=3)
_GENEROUS = Usage(input_tokens=25_000, output_tokens=4_000)


class AgentModel:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._info = launcher.describe(_GENEROUS, _JOB.purpose)

    @property
    def info(self) -> Provider:
        return self._info

    async def complete(self, prompt: str) -> Completion:
        agent = self._launcher.agent
        run = await self._launcher.run(_JOB, {}, prompt)
        text = run.transcript.closing.strip()
        if run.error or not text:
            silence = RunError(kind="no_decision", message=f"{agent.title} gave no text.")
            return Completion(error=run.error or silence, usage=run.usage)
        return Completion(text=text, usage=run.usage)

    async def close(self) -> None:
        self._launcher.close()


async def open_agent_model(spec_text: str, spec: RunSpec) -> TextModel:
    return AgentModel(await Launcher.open(spec_text, spec))
