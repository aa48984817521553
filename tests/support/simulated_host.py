"""A host in this process, for when a job must take hundreds of turns or meet a given fault."""

import random
from unittest import mock

from optimizer.hosts.listing import listing_for
from optimizer.model.observation import Observation, Provider, RunError, Usage


class SimulatedHost:
    """Answers as the keyword agent does, but wrongly with a chance that `slips` gives by prompt.

    While it is entered, it stands in for every host that a run opens.
    """

    def __init__(self, seed=0, slips=None, cost=None):
        self.info = Provider(label="simulated", identity="v1", route="nobody", run_cost=cost)
        self.keywords = ["invoice", "payroll"]
        self.slips = slips or {}
        self.model = None
        self.calls = 0
        self.before_call = lambda: None
        self.fails = lambda: False
        self._random = random.Random(seed)
        self._patch = mock.patch(
            "optimizer.api.session.open_host", mock.AsyncMock(return_value=self)
        )

    def __enter__(self):
        self._patch.start()
        return self

    def __exit__(self, *_):
        self._patch.stop()

    def listing(self, collection):
        return listing_for(None, collection)

    async def observe(self, collection, prompt):
        self.before_call()
        self.calls += 1
        if self.fails():
            return Observation(error=RunError(kind="crash", message="out of order"))
        skill = collection.skills[0]
        loads = any(word in prompt.lower() and word in skill.description for word in self.keywords)
        loads ^= self._random.random() < self.slips.get(prompt, 0)
        return Observation(
            loaded=(skill.name,) * loads,
            model=self.model,
            usage=Usage(cost=self.info.run_cost),
            trace=prompt,
        )

    async def close(self):
        pass
