"""The words for figures and outcomes, shared by every view."""

from collections.abc import Sequence

from optimizer.core.collection import Edit, SlotKind
from optimizer.core.evidence import Rate
from optimizer.core.plan import Plan, Status
from optimizer.core.result import Cause, HostResult, Result
from optimizer.report.text import visible_line

CAUSES: dict[Cause, str] = {
    "not_listed": "the host does not list the skill",
    "description_hidden": "listed with its description hidden",
    "description_cut": "listed with its description cut",
    "taken_by_other": "taken by another skill",
    "mentioned_not_loaded": "mentioned but not loaded",
    "answered_unaided": "answered without a skill",
    "out_of_turns": "ran out of turns before it loaded a skill",
    "stopped_at_router": "stopped at the router",
    "false_trigger": "loaded when it should not",
}
SLOT_KINDS: dict[SlotKind, str] = {
    "description": "description",
    "route": "router line",
    "index": "index line",
    "agent": "subagent description",
    "new_file": "new router",
}
ENDINGS: dict[Status, tuple[str, str]] = {
    "planned": ("Plan", ""),
    "capped": ("Stopped at a cap", "warn"),
    "host_failed": ("Failed", "bad"),
    "interrupted": ("Interrupted", "warn"),
}
SPLITS = {
    "train": "train (to learn from)",
    "validation": "validation (to choose on)",
    "test": "test (kept to the end)",
    "all": "all",
}
_MOST_NAMED = 8
_LONGEST_TEXT = 3_000
_LONGEST_QUOTE = 160


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def queries(number: int) -> str:
    return count(number, "query", "queries")


def percent(share: float | None) -> str:
    """Rounded, but never to 0% or 100% unless it is exactly that."""
    if share is None:
        return "-"
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def rate(found: Rate | None) -> str:
    """`5/9 56% (27-81%)`."""
    if found is None or not found.total:
        return "-"
    return f"{found.count}/{found.total} {percent(found.value)} ({interval(found)})"


def interval(found: Rate) -> str:
    return f"{found.low * 100:.0f}-{found.high:.0%}"


def points(change: float) -> str:
    """A change in a share, in percentage points."""
    return f"{change * 100:+.0f}" if abs(change) >= 0.01 or not change else f"{change * 100:+.1f}"


def named(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def money(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def plan_rows(plan: Plan) -> list[tuple[str, str]]:
    runs = f"at least {plan.min_runs:,}, at most {plan.max_runs:,}"
    if plan.likely_runs is not None and plan.min_runs < plan.likely_runs < plan.max_runs:
        runs = f"about {plan.likely_runs:,}, at most {plan.max_runs:,}"
    if plan.stored_runs:
        runs += f" ({plan.stored_runs:,} stored already)"
    calls = f"at most {count(plan.max_model_calls, 'call')} to a model"
    rows = [("Runs", f"{runs}; {calls}" if plan.max_model_calls else runs)]
    rows.append(("Estimated cost", plan_cost(plan)))
    for spec, route in plan.routes.items():
        who = f"{plan.models[spec]} on {spec}" if plan.models.get(spec, spec) not in spec else spec
        rows.append(("Who pays", f"{route}, for {who}"))
    return rows + [("Note", note) for note in plan.notes]


def plan_cost(plan: Plan) -> str:
    if plan.max_cost is None and plan.paid:
        return "unknown: no price is known (give --price, or --run-cost for a command)"
    if not plan.max_cost:
        return "nothing"
    most = f"at most {money(plan.max_cost)}"
    if plan.likely_cost is None:
        return f"at least {money(plan.min_cost or 0)}, {most}"
    return f"about {money(plan.likely_cost)}, {most}"


def excerpt(text: str, limit: int = _LONGEST_TEXT) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]} [and {count(len(text) - limit, 'more character')}]"


def quoted(query: str) -> str:
    return f'"{visible_line(query, _LONGEST_QUOTE)}"'


def short_host(host: str) -> str:
    """A `command:` line can be very long, and two of them usually differ at the end."""
    return host if len(host) <= 40 else f"{host[:12]}...{host[-25:]}"


def load_order(loaded: Sequence[str]) -> str:
    return visible_line(" > ".join(loaded), _LONGEST_QUOTE) or "nothing"


def edit_title(edit: Edit) -> str:
    size = f"{len(edit.before):,} to {count(len(edit.after), 'character')}"
    unmeasured = "" if edit.measured else ", unmeasured: it has no queries"
    return f"{edit.skill}: {SLOT_KINDS[edit.kind]} in {edit.file} ({size}{unmeasured})"


def dropped(edit: Edit) -> str:
    """What a cut took out; empty if nothing."""
    return excerpt("; ".join(edit.dropped), _LONGEST_TEXT // 3)


def subject(result: Result) -> str:
    if result.change:
        return f"the change since {result.change.baseline}"
    return (
        next(iter(result.skills)) if len(result.skills) == 1 else count(len(result.skills), "skill")
    )


def host_line(host: HostResult) -> str:
    """The host with all that is known of its version and models."""
    known = [visible_line(fact, 60) for fact in (host.version, *host.models[:3]) if fact]
    return visible_line(host.host, 200) + (f" ({', '.join(known)})" if known else "")
