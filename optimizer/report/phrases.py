"""The words for figures and outcomes, shared by every view."""

from collections.abc import Sequence

from optimizer.model.collection import Edit, SlotKind
from optimizer.model.result import Cause, HostResult, Plan, Rate, Result, Status
from optimizer.report.text import one_line

CAUSES: dict[Cause, str] = {
    "not_listed": "not in the host's listing",
    "description_hidden": "listed with its description hidden",
    "description_cut": "listed with its description cut",
    "taken_by_other": "taken by another skill",
    "mentioned_not_loaded": "mentioned but not loaded",
    "answered_unaided": "answered without a skill",
    "stopped_at_router": "stopped at the router",
    "false_trigger": "false trigger",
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
    "host_failed": ("Host failed", "bad"),
    "interrupted": ("Interrupted", "warn"),
}
_VERDICT_TONES = {"unchanged": "", "inconclusive": "warn"}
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


def money(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def plan_rows(plan: Plan) -> list[tuple[str, str]]:
    runs = f"at least {plan.min_runs:,}, at most {plan.max_runs:,}"
    if plan.stored_runs:
        runs += f" ({plan.stored_runs:,} stored already)"
    rows = [("Runs", runs)]
    if plan.max_model_calls:
        rows.append(("Model calls", f"at most {plan.max_model_calls:,}"))
    if plan.min_cost is not None and plan.max_cost:
        cost = f"about {money(plan.min_cost)} to {money(plan.max_cost)}"
    elif plan.paid and plan.max_cost is None:
        cost = "unknown: no price is known (give --price, or --run-cost for a command)"
    else:
        cost = "nothing"
    rows.append(("Estimated cost", cost))
    return rows + [("Who pays", f"{spec}: {route}") for spec, route in plan.routes.items()]


def excerpt(text: str, limit: int = _LONGEST_TEXT) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]} [and {count(len(text) - limit, 'more character')}]"


def quoted(query: str) -> str:
    return f'"{one_line(query, _LONGEST_QUOTE)}"'


def short_host(host: str) -> str:
    """A `command:` line can be very long, and two of them usually differ at the end."""
    return host if len(host) <= 40 else f"{host[:12]}...{host[-25:]}"


def load_order(loaded: Sequence[str]) -> str:
    return one_line(" > ".join(loaded), _LONGEST_QUOTE) or "nothing"


def edit_title(edit: Edit) -> str:
    size = f"{len(edit.before):,} to {count(len(edit.after), 'character')}"
    unmeasured = "" if edit.measured else ", unmeasured: it has no queries"
    return f"{edit.skill}: {SLOT_KINDS[edit.kind]} in {edit.file} ({size}{unmeasured})"


def label(result: Result) -> tuple[str, str]:
    """One or two words for how the run ended, and their tone: good, bad, warn or none."""
    if result.status != "finished":
        return ENDINGS[result.status]
    if result.gate_passed is not None:
        return ("Gate passed", "good") if result.gate_passed else ("Gate failed", "bad")
    if result.verdict is None:
        return "Measured", ""
    return result.verdict.capitalize(), _VERDICT_TONES.get(result.verdict, "good")


def proxy_note(result: Result) -> str | None:
    if result.proxy:
        return (
            "The local host is a proxy: it only estimates what an agent would load. "
            "To measure a real agent, use `--host claude-code` (or codex, gemini, opencode)."
        )
    if any(host.proxy for host in result.hosts):
        return "The figures for local are a proxy; those of each other `--host` are measured."
    return None


def subject(result: Result) -> str:
    return (
        next(iter(result.skills)) if len(result.skills) == 1 else count(len(result.skills), "skill")
    )


def host_line(host: HostResult) -> str:
    """The host with all that is known of its version and models."""
    known = [one_line(fact, 60) for fact in (host.version, *host.models[:3]) if fact]
    return one_line(host.host, 200) + (f" ({', '.join(known)})" if known else "")
