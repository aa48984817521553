"""A change against its baseline, in words: what happened, how sure it is, and to which queries."""

from collections.abc import Iterator, Sequence

from optimizer.core.change import ChangeReport, Fault, MovedQuery, Showing, SkillRow, Tally
from optimizer.core.result import Result
from optimizer.report import phrases
from optimizer.report.blocks import Block, Item, Section, first, table
from optimizer.report.commands import Commands
from optimizer.report.phrases import count, named, queries

_MOST_CLAUSES = 3


def change_headline(result: Result, change: ChangeReport) -> str:
    where = " on local, a proxy" if result.proxy and was_measured(change) else ""
    sentences = [_failure(change, where) if change.faults else _success(change, where)]
    if unjudged := unjudged_skills(change):
        sentences.append(f"{named(unjudged)} could not be judged, for lack of queries.")
    if change.dropped_labels:
        sentences.append(f"The change deletes or relabels {queries(len(change.dropped_labels))}.")
    if result.edits:
        sentences.append("proposed.diff holds a fix.")
    return " ".join(sentences)


def was_measured(change: ChangeReport) -> bool:
    return bool(change.others_tried or any(row.after for row in change.rows))


def unjudged_skills(change: ChangeReport) -> list[str]:
    """Changed skills that pass although nothing is known of their own requests."""
    open_questions = set(change.skills) - {fault.skill for fault in change.faults}
    return [
        r.skill for r in change.rows if r.change and r.needs_queries and r.skill in open_questions
    ]


def _failure(change: ChangeReport, where: str) -> str:
    clauses: dict[str, str] = {}
    for fault in change.faults:
        clauses.setdefault(fault.skill, describe_fault(fault))
    told, rest = list(clauses.values())[:_MOST_CLAUSES], list(clauses)[_MOST_CLAUSES:]
    is_worse = any(fault.kind not in ("unreadable", "unanswered") for fault in change.faults)
    lead = "Worse than at" if is_worse else "The change cannot be cleared against"
    also = f" Also at fault: {', '.join(rest)}." if rest else ""
    return f"{lead} {change.baseline}{where}: {'; '.join(told)}.{also}"


def _success(change: ChangeReport, where: str) -> str:
    if was_measured(change):
        measured = len({row.skill for row in change.rows if row.after})
        tried = [count(measured, "affected skill")] if measured else []
        tried += [f"{queries(change.others_tried)} of other skills"] if change.others_tried else []
        return f"Nothing is worse than at {change.baseline}{where}, in {' and '.join(tried)}."
    if any(row.change for row in change.rows):
        return f"No query bears on what changed since {change.baseline}, so nothing was run."
    return (
        f"No text by which an agent chooses a skill has changed since {change.baseline}, "
        "so there was nothing to compare."
    )


def describe_fault(fault: Fault) -> str:
    name, some = fault.skill, queries(fault.queries)
    match fault.kind:
        case "loses" if fault.of_its_own:
            return f"{name} lost {some}"
        case "loses":
            return f"the change to {name} loses {some}, not all of them its own"
        case "takes":
            return f"{name} now loads on {some} not meant for it"
        case "unlisted":
            cause = f", pushed out by {named(fault.caused_by)}" if fault.caused_by else ""
            return f"{name} {fault.detail}{cause}"
        case "off_map":
            return f"{name} is no longer on the map of {fault.detail}"
        case "unreadable":
            return f"the files of {name} cannot be read"
        case "unanswered":
            return f"{some} that could fail {name} got no answer"


def _on_chance(result: Result, change: ChangeReport) -> Iterator[str]:
    if confirmed := [fault for fault in change.faults if fault.pairs]:
        pairs = sum(fault.pairs for fault in confirmed)
        worse, better = sum(f.worse for f in confirmed), sum(f.better for f in confirmed)
        yield (
            f"Both versions were run {pairs} more times on the queries that moved: the change "
            f"alone went wrong {count(worse, 'time')}, and {change.baseline} alone "
            f"{count(better, 'time') if better else 'never'}. Noise fails at most 5% of changes."
        )
    elif any(fault.kind in ("unlisted", "off_map") for fault in change.faults):
        yield "What a listing or a map shows is read from the files, and is not a matter of chance."
    elif was_measured(change) and not change.faults and not result.proxy:
        yield "Whatever seemed to get worse was run again. A small loss can still pass as noise."
    elif not was_measured(change):
        yield "The files were compared, and no skill was measured."


def change_certainty(result: Result, change: ChangeReport) -> Iterator[str]:
    yield from _on_chance(result, change)
    if change.others_tried < change.others_in_all and was_measured(change):
        yield (
            f"Of the other skills' {queries(change.others_in_all)}, a sample of "
            f"{change.others_tried:,} was run, with the nearest in wording among them."
        )
    if any(row.drafted for row in change.rows):
        yield "The drafted queries are model-labelled. They are in queries.drafted.json."
    if result.edits:
        fresh = "" if result.proxy else " on fresh runs"
        yield f"The fix mends those queries{fresh}, and with it the gate passes."
    elif change.no_fix:
        yield f"No fix is offered: {change.no_fix}."


def change_step(result: Result, change: ChangeReport, commands: Commands) -> tuple[str, str] | None:
    """What to do, and the command; None where the change leaves nothing of its own to do."""
    kinds = {fault.kind for fault in change.faults}
    if result.edits:
        return "Read the fix, then apply it.", commands.on_run("apply")
    if off_map := [fault.skill for fault in change.faults if fault.kind == "off_map"]:
        return f"Put {named(off_map)} back on the map, then check again.", commands.again()
    if "unreadable" in kinds:
        return "See what to mend in the files.", commands.on_skills("check")
    if "unlisted" in kinds:
        return "See what keeps the skills from being shown to an agent.", commands.on_skills(
            "check"
        )
    if kinds & {"loses", "takes"}:
        if result.settings.get("rewriter"):
            return "Reword what fails, then check again.", commands.again()
        fix = commands.again(rewriter=_a_model(result))
        return "Reword it, or have a model look for a fix. It asks before it spends.", fix
    if kinds:
        return "Ask the unanswered queries again.", commands.again()
    if unjudged := unjudged_skills(change):
        purpose = f"Write queries for {named(unjudged)}, or have a model draft some."
        return purpose, commands.again(rewriter=_a_model(result), grow=None)
    return None


def _a_model(result: Result) -> str:
    models = (h for h in result.settings["hosts"] if h != "local" and not h.startswith("command:"))
    return str(next(models, "claude-code"))


def change_sections(result: Result, rows: int, items: int) -> list[Section]:
    if (change := result.change) is None:
        return []
    lost = [one for one in change.moved if one.fails_gate]
    traded = [one for one in change.moved if one.confirmed and not one.fails_gate]
    doubtful = [one for one in change.moved if not one.confirmed]
    unreadable = [Item(f.detail, mark="x") for f in change.faults if f.kind == "unreadable"]
    return [
        Section(f"Against {change.baseline}", _skills(result, change, rows)),
        Section(f"{queries(len(lost))} lost or taken", _moved(change, lost, items)),
        Section("Files that cannot be read", first(unreadable, items)),
        Section("Moved, but not enough to fail the gate", _moved(change, traded, items)),
        Section("Looked worse, but may be noise", _moved(change, doubtful, items)),
        Section("Queries that the change deletes or relabels", _labels(change, items)),
    ]


def _skills(result: Result, change: ChangeReport, limit: int) -> list[Block]:
    several = len({row.host for row in change.rows if row.host}) > 1
    cells = [
        (
            row.skill,
            _what_changed(row),
            phrases.short_host(row.host) if several else "",
            _showing(row.before),
            _showing(row.after),
            verdict(row, change) if result.status == "finished" else "",
        )
        for row in change.rows
    ]
    header = ("Skill", "Change", "Host", "Before", "After", "Verdict")
    return table(header, cells, limit)


def _what_changed(row: SkillRow) -> str:
    if row.was:
        return f"{'edited, with' if row.change == 'edited' else 'was'} {named(row.was)}"
    return row.change or "not edited"


def verdict(row: SkillRow, change: ChangeReport) -> str:
    on_host = (fault for fault in change.faults if fault.host in ("", row.host) or not row.host)
    if faults := [describe_fault(fault) for fault in on_host if fault.skill == row.skill]:
        return f"Fails: {'; '.join(faults).removeprefix(f'{row.skill} ')}{_rest(row, change)}"
    hit = [m for m in change.moved if m.fails_gate and (m.skill, m.host) == (row.skill, row.host)]
    if hit:
        causes = list(dict.fromkeys(moved.cause for moved in hit))
        how = "taken by" if hit[0].cause in hit[0].loaded else "lost through"
        return f"{queries(len(hit))} {how} {named(causes)}"
    if row.change == "removed":
        return "Its queries went with it"
    if row.after is None:
        return (
            "Not judged: it has no queries" if row.needs_queries else "No query of its own was run"
        )
    drafted = f", on {row.drafted} model-labelled queries" if row.drafted else ""
    return f"{'No worse' if row.before else 'Nothing to compare with'}{drafted}"


def _rest(row: SkillRow, change: ChangeReport) -> str:
    """What else lies between a row's two figures."""
    own = [m for m in change.moved if m.fails_gate and (m.skill, m.host) == (row.skill, row.host)]
    lost = sum(moved.kind == "lost" for moved in own)
    if not (lost and row.before and row.after):
        return ""
    was, now = (s.positives.right + s.near_misses.right for s in (row.before, row.after))
    rest = was - now - lost
    return "" if not rest else f" ({rest} more may be noise)" if rest > 0 else f" (gained {-rest})"


def _showing(found: Showing | None) -> str:
    if found is None:
        return "-"
    parts = [f"loads on {_share(found.positives)}"] if found.positives.total else []
    if (wrong := found.near_misses.total - found.near_misses.right) or not parts:
        parts.append(count(wrong, "false trigger"))
    return ", ".join(parts)


def _share(tally: Tally) -> str:
    return f"{tally.right} of {tally.total}"


def _moved(change: ChangeReport, moved: Sequence[MovedQuery], limit: int) -> list[Block]:
    several = len({one.host for one in change.moved}) > 1
    items = [
        Item(
            phrases.quoted(one.query),
            [f"On {phrases.short_host(one.host)}: " * several + describe_move(one)],
            "+" if one.kind == "gained" else "x" if one.fails_gate else "-",
        )
        for one in moved
    ]
    return first(items, limit)


def describe_move(moved: MovedQuery) -> str:
    owner, takers = moved.skill, named(moved.loaded)
    if moved.kind == "gained":
        what = f"{owner} {'now loads' if moved.should_trigger else 'no longer loads'}, rightly."
    elif not moved.should_trigger:
        what = f"{takers or owner or 'A skill'} now loads, and should not."
    elif moved.kind == "taken":
        what = f"Meant for {owner}; {takers} now loads on it."
    elif takers:
        what = f"Meant for {owner}; {takers} took it."
    else:
        what = f"{owner} no longer loads."
    if moved.after.total > 1:
        what += f" Runs that went right: {_share(moved.before)} before, {_share(moved.after)} now."
    notes = {"model": " Model-labelled.", "baseline": " The change drops this label."}
    return what + notes.get(moved.labelled_by, "")


def _labels(change: ChangeReport, limit: int) -> list[Block]:
    items = []
    for label in change.dropped_labels:
        wish = f"{label.skill} should" + " not" * (not label.should_trigger)
        said = f"{wish if label.skill else 'no skill should'} load"
        items.append(Item(f"{label.kind.capitalize()}: {phrases.quoted(label.query)} ({said})"))
    blocks = first(items, limit)
    if any(one.fails_gate and one.labelled_by == "baseline" for one in change.moved):
        blocks.append(
            "To give up a query on purpose, drop it first, in a change that edits no skill."
        )
    return blocks
