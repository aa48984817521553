"""Read both sides of a change."""

from pathlib import Path
from typing import NamedTuple

from optimizer.change.baseline import Baseline, all_queries, read_baseline
from optimizer.change.difference import ShownDifference
from optimizer.change.labels import Labels, join_labels, renames_in
from optimizer.core.collection import Collection
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.queries.names import Names
from optimizer.queries.read import asked_for
from optimizer.run.inputs import Inputs
from optimizer.skills.checkout import Checkout
from optimizer.skills.discover import read_collection


class ChangeInputs(NamedTuple):
    """Today's skills beside those at the baseline."""

    inputs: Inputs
    baseline: Baseline
    difference: ShownDifference
    labels: Labels
    asked: frozenset[str]
    """The skills that the gate answers for."""

    def to_report(self, whole: Inputs | None) -> Inputs:
        """Unless all are measured, cautions are about the changed skills alone."""
        changed = (
            self.difference.changed.keys() & self.asked & self.inputs.collection.by_name.keys()
        )
        queries = self.inputs.queries.model_copy(update={"targets": tuple(sorted(changed))})
        return whole or self.inputs._replace(queries=queries)


def read_change(spec: RunSpec, scratch: Path, inputs: Inputs | None) -> ChangeInputs:
    """`inputs` are today's, if they are read already."""
    if spec.gate != "no-worse" or not spec.baseline:
        raise InputError(
            "evaluate's only gate is `no-worse`, and it needs a git ref as `baseline`."
        )
    collection = inputs.collection if inputs else _todays_skills(spec)
    then = Checkout(spec.path, spec.baseline, scratch)
    if inputs is None:
        # A query file that the change deleted is read at the baseline alone.
        files = [file for file in spec.queries if file.exists() or not then.had(file)]
        inputs = Inputs(collection, all_queries(collection, files, spec.skills))
    baseline = read_baseline(spec, collection, then)
    today = (*inputs.queries.queries, *inputs.queries.sibling_queries)
    was, now = ({skill.name for skill in each.skills} for each in (baseline.collection, collection))
    renames = renames_in(today, baseline.queries, was - now, now - was)
    difference = ShownDifference(baseline.collection, collection, renames)
    labels = join_labels(today, baseline.queries, difference.heirs)
    named = asked_for(collection, spec.skills, Names(collection))
    if not named or (collection.focus in collection.routers and not spec.skills):
        named = [*(skill.name for skill in collection.skills), *difference.changed]
    return ChangeInputs(inputs, baseline, difference, labels, frozenset(named))


def _todays_skills(spec: RunSpec) -> Collection:
    return read_collection(
        spec.path, catalogs=spec.catalogs, routers=spec.routers, workspace=spec.workspace
    )


def measures_everything(spec: RunSpec) -> bool:
    """Whether another option asks for more than the change."""
    return spec.fail_under is not None or spec.compare_clean or spec.description is not None
