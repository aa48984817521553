"""Say why a contest has no leader."""

from collections.abc import Sequence

from optimizer.measure.controls import ignores_wording
from optimizer.measure.meter import Meter
from optimizer.measure.together import together
from optimizer.search.contest import Contest, Entry, Findings, net_gains


async def explain_losers(
    meter: Meter, contests: Sequence[Contest], findings: Findings, has_rewriter: bool
) -> None:
    losers = [c for c in contests if not any(entry.status == "leader" for entry in c.entries)]
    if not findings.left_for_later:
        await together(_look_for_overfit(meter, contest, findings) for contest in losers)
        for host in meter.hosts:
            await _look_for_deafness(meter, host, contests, findings)
    for contest in contests:
        for entry in contest.entries:
            if entry.origin == "draft":
                _describe_draft(contest, entry, findings)
    if findings.verdict == "unchanged":
        findings.reason = _why_unchanged(meter, contests, findings, has_rewriter)


async def _look_for_overfit(meter: Meter, contest: Contest, findings: Findings) -> None:
    hopeful = [e for e in contest.entries if e.promise > 0 and e.status in ("beaten", "worse")]
    if not hopeful or contest.deciding == "train" or contest.leads_to:
        return
    entry = max(hopeful, key=lambda entry: entry.promise)
    probed = [tally for tally in entry.tallies.values() if tally.query.split == "train"]
    await together(contest.measure(meter, entry, tally.host, tally.query) for tally in probed)
    gains = net_gains(contest.before, entry.tallies.values())
    training = sum(gains.get((host, "train"), 0) for host in meter.judges)
    validation = sum(gains.get((host, "validation"), 0) for host in meter.judges)
    if training <= 0 or validation > 0:
        return
    entry.overfits = True
    tried = sum(t.query.split == "train" and t.host in meter.judges for t in entry.tallies.values())
    gained = f"Candidate {entry.id} gains {training} of the {tried} training queries tried"
    findings.notes.append(
        f"{gained} and nothing on validation: the rewrite overfits."
        if contest.can_be_won(meter)
        else f"{gained}, but validation has no failure left to fix, so nothing shows whether it "
        "helps or only overfits. Add harder queries."
    )


async def _look_for_deafness(
    meter: Meter, host: str, contests: Sequence[Contest], findings: Findings
) -> None:
    """Warn if no candidate moved any query, unless a control shows that wording does matter."""
    if meter.hosts[host].info.proxy or not contests:
        return
    tried = 0
    for contest in contests:
        for entry in contest.entries:
            seen = [t for t in entry.tallies.values() if t.host == host and t.passed is not None]
            tried += bool(seen)
            if any(tally.passed != contest.before[tally.cell].passed for tally in seen):
                return
    loading = [
        (contest.skill, tally)
        for contest in contests
        for tally in contest.before.values()
        if tally.host == host and tally.passed and contest.skill in tally.query.expected
    ]
    if loading:
        skill = loading[0][0]
        if not await ignores_wording(meter, host, skill, [t for n, t in loading if n == skill]):
            return
        sign = f"{skill} loaded just the same in control runs with a meaningless description"
    elif tried:
        sign = "no candidate changed the outcome of any query"
    else:
        return
    findings.warnings.append(
        f"Wording seems to have no effect on {host}: {sign}. It may be choosing by name alone."
    )


def _describe_draft(contest: Contest, entry: Entry, findings: Findings) -> None:
    with_it = sum(bool(entry.tallies[cell].passed) for cell in contest.before)
    without = sum(bool(tally.passed) for tally in contest.before.values())
    note = (
        f"Of {len(contest.before)} queries, {with_it} pass with the drafted router "
        f"{contest.skill} and {without} without it."
    )
    if entry.status != "leader":
        findings.set_aside.append(entry)
        note += " It did not lead, so it is only offered, in unconfirmed.diff."
    findings.notes.append(note)


def _why_unchanged(
    meter: Meter, contests: Sequence[Contest], findings: Findings, has_rewriter: bool
) -> str:
    split = contests[0].deciding if contests else "validation"
    measured = [entry for entry in findings.entries if entry.status != "rejected"]
    if any(entry.status == "blocked" for entry in measured):
        return "what gained did so by taking other skills' queries, and was blocked"
    if not any(contest.can_be_won(meter) for contest in contests):
        gaps = any(tally.passed is None for tally in meter.tallies(meter.original).values())
        answered = "answered " * gaps
        return f"the original passes every {answered}{split} query, so no rewrite could beat it"
    if measured:
        return f"no candidate passed more {split} queries without being worse elsewhere"
    if findings.entries:
        return "no usable candidate was written"
    return "no candidate was written" if has_rewriter else "there was no candidate to try"
