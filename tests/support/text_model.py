"""An in-process text model whose replies are scripted."""

from optimizer.core.observation import Completion, Provider, RunError


class Scripted:
    """Gives its replies in turn; the last one repeats. A function is called with the prompt."""

    info = Provider(label="scripted", identity="scripted", route="nobody")

    def __init__(self, *replies):
        self.replies, self.prompts, self.tasks = replies, [], []

    async def complete(self, prompt, task):
        reply = self.replies[min(len(self.prompts), len(self.replies) - 1)]
        self.prompts.append(prompt)
        self.tasks.append(task)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, RunError):
            return Completion(error=reply)
        return Completion(text=reply(prompt) if callable(reply) else reply)


def section(prompt, name):
    """The text of one tagged section; empty if the prompt has none."""
    return prompt.partition(f"<{name} about=")[2].partition(f"\n</{name}>")[0].partition("\n")[2]
