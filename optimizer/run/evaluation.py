"""`evaluate`: measure the skills as they are, and in the settings that they are compared with."""

from pathlib import Path

from optimizer.core.result import Comparison
from optimizer.measure.controls import CONTROL_RUNS, measure_original
from optimizer.measure.plan import make_plan, on_cap, run_demand
from optimizer.measure.scores import require_answers
from optimizer.measure.theft import wanted_by_text
from optimizer.run.compare import comparisons, other_settings
from optimizer.run.fail_under import gate_demands
from optimizer.run.inputs import Inputs
from optimizer.run.session import Session
from optimizer.run.work import Measured


class Measurement:
    def __init__(
        self, session: Session, inputs: Inputs, scratch: Path, *, with_baseline: bool = True
    ) -> None:
        self._queries = inputs.queries.queries
        self.evaluator = session.evaluator(inputs.collection, "all")
        wanted = wanted_by_text(inputs.queries)
        spec = session.spec if with_baseline else session.spec.model_copy(update={"baseline": None})
        self._others = other_settings(spec, self.evaluator, wanted, scratch)
        self._comparisons: list[Comparison] = []
        self.stage = "Measuring"
        demands = [
            run_demand(evaluator, host, self._queries, extra=CONTROL_RUNS)
            for evaluator in (self.evaluator, *self._others)
            for host in evaluator.hosts
        ]
        self.demands = [*demands, *gate_demands(spec, demands)]
        self.plan = make_plan(self.demands, spec, on_cap(self.evaluator, demands))

    async def run(self) -> None:
        self._comparisons = []
        for evaluator in (self.evaluator, *self._others):
            evaluator.forget()
        main = await measure_original(self.evaluator, self._queries)
        for other in self._others:
            self.stage = f"Measuring {other.original.label}"
            there = await other.settle_all(other.original, self._queries)
            require_answers(there.values())
            self._comparisons += comparisons(other.original.label, there, main)

    @property
    def measured(self) -> Measured:
        return Measured(self.evaluator, others=self._others, comparisons=self._comparisons)
