"""Which method a search uses: fresh queries wherever a model can draft them and the caps allow."""

from dataclasses import dataclass, field, replace

from optimizer.core.errors import HostError
from optimizer.core.query import QuerySet
from optimizer.search.authors.method import AuthorQueries
from optimizer.search.fresh.method import FreshQueries
from optimizer.search.fresh.settings import Settings, fewest_runs
from optimizer.search.fresh.supply import Draft
from optimizer.search.method import Method
from optimizer.search.outcome import Remarks
from optimizer.search.propose import Proposer
from optimizer.search.schedule import SCREEN_SHARE
from optimizer.search.skill_search import router_subjects, skill_subjects


@dataclass(frozen=True)
class Drafting:
    draft: Draft
    label: str
    key: str
    """Stands for the model in stored keys."""
    settings: Settings = field(default_factory=Settings)


def cap_for_sealed_proof(query_set: QuerySet, hosts: int) -> int:
    """The lowest cap on runs that leaves room to prove one skill's gain."""
    skills = max(1, len(query_set.targets))
    fewest = fewest_runs(len(query_set.queries) // skills) * hosts
    return fewest if skills == 1 else max(round(fewest / (1 - SCREEN_SHARE)), fewest + skills)


def is_too_low(cap: int | None, query_set: QuerySet, hosts: int) -> bool:
    return cap is not None and cap < cap_for_sealed_proof(query_set, hosts)


async def choose_method(
    proposer: Proposer, query_set: QuerySet, drafting: Drafting | None, cap: int | None
) -> tuple[Method, Remarks]:
    """It drafts a first batch, to learn whether the model can. `cap` is in runs."""
    evaluator, hosts = proposer.evaluator, len(proposer.evaluator.hosts)
    too_low = is_too_low(cap, query_set, hosts)
    can_do_without = bool(query_set.without_drafts().targets)
    if drafting is None:
        return AuthorQueries(proposer, query_set.deciding), Remarks()
    if too_low and can_do_without:
        # Repeating the passes too would use up such a cap before the confirmation.
        sparing = replace(proposer, evaluator=evaluator.with_repeats("misses"))
        return AuthorQueries(sparing, query_set.deciding), Remarks()
    settings, each = drafting.settings, len(query_set.queries) // len(query_set.targets)
    if too_low:  # there is nothing else to go on, so it runs to the cap and can be resumed
        cap = None
    elif cap is not None:
        settings = settings.under(cap // hosts, each)
    method = FreshQueries(proposer, query_set, drafting.draft, drafting.key, settings, cap)
    routers = router_subjects(evaluator, query_set, proposer.spec)
    supply = method.supply([*skill_subjects(query_set, routers), *routers][0])
    if await supply.for_training(1, 0) or (proposer.skill_count > 1 and not supply.failure):
        return method, Remarks()

    cause = supply.failure.message if supply.failure else "it gave no usable query"
    if not can_do_without:
        raise HostError(
            f"{drafting.label} drafted no queries ({cause}), and you have too few of your own. "
            "Name another model with --rewriter, or write some with `draft-queries`."
        )
    without = "drafts"
    if supply.failure and supply.failure.failure == "not_queries" and proposer.writer:
        without = "drafts or audit"
        proposer = replace(proposer, writer=replace(proposer.writer, audit=None))
    warning = (
        f"{drafting.label} gave no queries ({cause}), so this run goes on without {without}. "
        "A gain is then confirmed on your own queries only."
    )
    return AuthorQueries(proposer, query_set.deciding), Remarks(warnings=(warning,))
