"""Measure the original, with the control runs that show whether the host can tell us anything."""

import asyncio
from collections.abc import Sequence

from optimizer.errors import HostError
from optimizer.measure.meter import Meter
from optimizer.measure.tally import Tallies, Tally, require_answers
from optimizer.measure.together import together
from optimizer.model.query import Query

CONTROL_RUNS = 3
_CONTROL = "control"
_BLAND_TEXT = "Miscellaneous notes."


async def measure_original(
    meter: Meter, queries: Sequence[Query], *, control: bool = True
) -> Tallies:
    """Near-misses wait until every host has loaded a skill, so that a dead one costs little."""
    meter.stage = "Measuring the original"
    meter.runner.expect(len(queries))
    silent, alive = set(meter.hosts), asyncio.Event()

    def listen(tally: Tally) -> None:
        if tally.right:
            silent.discard(tally.host)
        if not silent:
            alive.set()

    async def positives() -> Tallies:
        wanting = [query for query in queries if query.expected]
        found = await meter.settle_all(meter.original, wanting, on_settled=listen)
        await together(_require_signal(meter, host, found) for host in meter.hosts if control)
        alive.set()
        return found

    async def near_misses() -> Tallies:
        await alive.wait()
        return await meter.settle_all(meter.original, [q for q in queries if not q.expected])

    first, second = await together([positives(), near_misses()])
    tallies = first | second
    require_answers(tallies.values())
    return tallies


async def _require_signal(meter: Meter, host: str, positives: Tallies) -> None:
    """If no positive fires, ask for a skill by name to tell a dead host from a bad description."""
    answered = [tally for tally in positives.values() if tally.host == host and tally.answered]
    wanted = {name for tally in answered for name in tally.query.expected}
    fired = {name for tally in answered for run in tally.answered for name in run.loaded}
    listed = sorted(wanted.intersection(meter.listing(host, meter.original)))
    if meter.hosts[host].info.proxy or not listed or fired & (wanted | meter.collection.routers):
        return
    name = listed[0]
    skill = meter.collection.by_name[name]
    noun = "subagent" if skill.kind == "agent" else "skill"
    text = f"Use the {name} {noun} now, before anything else. It is for: {skill.description}"
    control = Query(id=f"control-{name}", text=text, expected=frozenset([name]), owner=name)
    for runs in range(1, CONTROL_RUNS + 1):
        tally = await meter.sample(host, meter.original, control, runs, _CONTROL)
        if tally.right:
            return
    require_answers([tally], "control runs")
    meter.runner.retire(meter.hosts[host].info)  # or these misses would outlive the repair
    raise HostError(
        f"{host} gave no signal: it loaded {name} for no query, and not even in a control run "
        "that asked for it by name. The fault is in the set-up, not the description. Check that "
        "the host can load skills at all; the traces show what it did."
    )


async def ignores_wording(meter: Meter, host: str, skill: str, tallies: Sequence[Tally]) -> bool:
    """Whether queries that load a skill still do once its description says nothing."""
    slots = [s for s in meter.collection.slots if s.skill == skill and s.kind != "new_file"]
    scene = meter.scene({slot.id: _BLAND_TEXT for slot in slots}, "control")
    asked = await together(
        meter.sample(host, scene, tally.query, 1, _CONTROL) for tally in tallies[:CONTROL_RUNS]
    )
    return all(tally.triggers(skill) for tally in asked)
