"""An agent program as a text model, so that one login does the whole job."""

from optimizer.core.observation import Completion, Estimate, ModelTask, Provider, RunError
from optimizer.hosts.agents.base import AgentJob
from optimizer.hosts.agents.launcher import Launcher

# It is offered no tools, but a model may still try one before it answers.
_JOB = AgentJob("text", max_turns=3)


class AgentModel:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._info = launcher.describe(_JOB.purpose)

    @property
    def info(self) -> Provider:
        return self._info

    def estimate(self, prompt: str) -> Estimate | None:
        return self._launcher.estimate(_JOB, len(prompt.encode(errors="replace")))

    async def complete(self, prompt: str, task: ModelTask) -> Completion:
        agent = self._launcher.agent
        run = await self._launcher.run(_JOB, {}, prompt, self.estimate(prompt))
        text = run.transcript.closing.strip()
        if run.error or not text:
            silence = RunError(kind="no_decision", message=f"{agent.title} gave no text.")
            return Completion(error=run.error or silence, usage=run.usage)
        if agent.without_secrets(text) != text:
            leak = RunError(kind="format", message="the reply held a login, and was dropped")
            return Completion(error=leak, usage=run.usage)
        return Completion(text=text, usage=run.usage)

    async def close(self) -> None:
        self._launcher.close()
