"""The one thing to do after a run, as a command."""

from typing import NamedTuple

from optimizer.core.limits import MAX_QUERIES
from optimizer.core.redact import MASK
from optimizer.core.result import Result
from optimizer.hosts.factory import installed_agents
from optimizer.report import tallies
from optimizer.report.change import change_step
from optimizer.report.commands import Commands
from optimizer.report.headline import is_hidden
from optimizer.report.shortening import still_too_long

_MOST_REWRITES = 200


class NextStep(NamedTuple):
    purpose: str
    command: str


def next_step(result: Result, commands: Commands | None = None) -> NextStep:
    purpose, command = _choose(result, commands or Commands(result))
    if MASK in command:
        purpose += f" Put back what {MASK} hides: it may be secret, so it is not kept."
    return NextStep(purpose, command)


def _choose(result: Result, commands: Commands) -> NextStep:
    if result.change and result.status == "finished":
        if to_do := change_step(result, result.change, commands):
            return NextStep(*to_do)
        if not (result.gate or result.proxy):
            return _real_misses("Nothing needs fixing.", commands)
    if result.edits and result.folder:
        if result.proxy:
            verify = commands.on_run("verify", hosts=_agent())
            return NextStep("Test it on a real agent before you apply it.", verify)
        return NextStep("Read the new wording, then apply it.", commands.on_run("apply"))
    if result.status != "finished":
        return _to_finish(result, commands)
    if result.command == "evaluate":
        return _after_measuring(result, commands)
    if result.reason == "no_fit" and not result.verifies:
        return _to_fit(result, commands)
    if result.proxy:
        writer = {} if result.settings.get("candidates") else _a_model_to_write(result)
        again = commands.again(hosts=_agent(), **writer)
        return NextStep("Search on a real agent. It asks before it spends.", again)
    if result.verdict == "inconclusive" and (step := _to_decide(result, commands)):
        return step
    return _to_search_on(result, commands)


def _agent() -> str:
    return next(iter(installed_agents()), "claude-code")


def _to_finish(result: Result, commands: Commands) -> NextStep:
    out, fresh = commands.given.get("out"), commands.given.get("fresh")
    if result.status == "planned":
        return NextStep("Run it.", commands.again(out=out, fresh=fresh))
    if result.status == "capped" and not (result.runs.launched or result.spend.model_calls):
        uncapped = commands.again(max_runs=None, max_cost=None, dry_run=True)
        return NextStep("The cap allows no run at all. See what the work needs.", uncapped)
    if result.status == "capped":
        purpose = "Go on from the stored runs. It may spend up to the cap again."
    elif result.status == "interrupted":
        purpose = "Go on from the stored runs."
    elif result.usage_limit:
        purpose = "Go on once the usage limit has reset."
    else:
        purpose = "Put that right, then go on from the stored runs."
    return NextStep(purpose, commands.again(out=out))


def _after_measuring(result: Result, commands: Commands) -> NextStep:
    failing = any(row.passed is False for row in result.queries)
    if result.gate and result.gate.unreadable:
        return NextStep("See what to mend in the files.", commands.on_skills("check"))
    if is_hidden(result) or (result.gate and result.gate.not_shown):
        return NextStep(
            "See why the agent does not get every description.", commands.on_skills("check")
        )
    if not failing and any(host.unanswered for host in result.hosts):
        return NextStep("Ask the unanswered queries again.", commands.again())
    if result.proxy and result.gate_passed is not False:
        return NextStep(
            "Measure a real agent. It asks before it spends.", commands.again(hosts=_agent())
        )
    if failing:
        return NextStep("Look for better wording.", commands.search())
    return _real_misses("Nothing needs fixing.", commands)


def _to_decide(result: Result, commands: Commands) -> NextStep | None:
    """What would settle a text that looked better."""
    found, grow = result.confirmation, result.settings.get("grow") or 0
    if result.reason == "not_tested":
        protocol = "race" if "config" in commands.given else None
        return NextStep("Check it on repeat runs.", commands.again(protocol=protocol))
    if result.reason == "out_of_runs" and (caps := _higher_caps(result)):
        return NextStep("Allow twice as much. Stored runs are reused.", commands.again(**caps))
    # Not all that were drafted are run, so half of --grow is a sign that it was reached.
    if result.reason == "no_sealed_queries" and 0 < grow <= 2 * len(result.drafted):
        return NextStep(
            "Allow more drafted queries.", commands.again(grow=min(2 * grow, MAX_QUERIES))
        )
    if found and found.more_runs:
        return NextStep("Decide it with more runs.", commands.again(confirm_runs=found.more_runs))
    if found and found.more_queries:
        purpose = f"Add about {found.more_queries} test queries, then run again."
        return NextStep(purpose, commands.draft_test_queries())
    return None


def _higher_caps(result: Result) -> dict[str, float]:
    """Twice those that cut the plan."""
    planned = result.plan.model_dump() if result.plan else {}
    caps = {name: result.settings.get(name) for name in ("max_runs", "max_cost")}
    return {name: 2 * cap for name, cap in caps.items() if cap and planned.get(name) == cap}


def _to_fit(result: Result, commands: Commands) -> NextStep:
    changes = _a_model_to_write(result)
    if result.proxy and result.settings.get("rewriter") is None:
        changes["rewriter"] = _agent()
    if changes:
        return NextStep("Have a model write the shorter wording.", commands.search(**changes))
    if result.fit and not result.fit.fits:
        closest = commands.search(total_chars=result.fit.after)
        return NextStep("Allow the size that it came closest to.", closest)
    left = still_too_long(result)
    halfway = max(found.limit + (found.before - found.limit + 1) // 2 for found in left)
    return NextStep("Allow a longer description.", commands.search(max_chars=halfway))


def _to_search_on(result: Result, commands: Commands) -> NextStep:
    if is_hidden(result):
        return NextStep("See why the host does not show it.", commands.on_skills("check"))
    if result.verifies:
        return NextStep(
            "Do not apply it. Search on this host itself.", commands.search(rewriter=None)
        )
    if result.reason == "not_alone" and (skills := tallies.edited_skills(result)):
        return NextStep("Work on one skill at a time.", commands.search(skills=skills[:1]))
    if changes := _a_model_to_write(result):
        work = "look for misses" if result.reason == "nothing_to_win" else "write the wording"
        return NextStep(f"Have a model {work}.", commands.search(**changes))
    if result.reason in ("no_gain", "theft", "no_usable_candidate", "held_back"):
        rewrites = min(2 * result.settings.get("rewrites", 4), _MOST_REWRITES)
        return NextStep(
            "Try more rewrites. Stored runs are reused.", commands.search(rewrites=rewrites)
        )
    return _real_misses("Change nothing for now.", commands)


def _a_model_to_write(result: Result) -> dict[str, object]:
    """The options that bring in a model, where none has written."""
    settings = result.settings
    hosts = settings.get("hosts") or ["local"]
    models = [host for host in hosts if host.partition(":")[0] not in ("local", "command")]
    changes: dict[str, object] = {"rewrites": 4} if settings.get("rewrites") == 0 else {}
    by_default = settings.get("rewriter") is None and not result.proxy and hosts[0] not in models
    if settings.get("rewriter") in ("none", "local") or by_default:
        changes["rewriter"] = models[0] if models else _agent()
    return changes


def _real_misses(lead: str, commands: Commands) -> NextStep:
    purpose = f"{lead} Your saved conversations may show misses that these queries do not."
    return NextStep(purpose, commands.on_skills("transcripts"))
