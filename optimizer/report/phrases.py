"""The words for figures, shared by every view."""

from optimizer.model.result import Plan, Rate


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
