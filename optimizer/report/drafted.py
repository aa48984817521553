"""What the queries that a model drafted have shown. They are kept apart from the author's."""

from optimizer.core.evidence import Rate
from optimizer.core.result import DraftedQueryRow, Result, SituationRate
from optimizer.report import phrases
from optimizer.report.blocks import GAINS_SHOWN, Block, Item, Section, first, table
from optimizer.report.tallies import edited_skills
from optimizer.report.text import visible_line

_LONGEST_NAME = 80


def situations_by_interest(result: Result) -> tuple[list[SituationRate], list[SituationRate]]:
    """Losses, then gains, then what still fails; and apart, those that pass throughout."""

    def rank(found: SituationRate) -> tuple[bool, float, float]:
        before, after = found.before, found.after or found.before
        return after.count >= before.count, before.count - after.count, after.value or 0

    def passes(found: SituationRate) -> bool:
        return all(rate.count == rate.total for rate in (found.before, found.after) if rate)

    ranked = sorted(result.situations, key=rank)
    return [one for one in ranked if not passes(one)], [one for one in ranked if passes(one)]


def situation_name(result: Result, found: SituationRate) -> str:
    name = visible_line(found.situation, _LONGEST_NAME) or "any unnamed situation"
    skill = f"{found.skill}: " if len(result.skills) > 1 else ""
    return f"{skill}{name}" + ("" if found.should_trigger else " (should not load)")


def situations(result: Result, limit: int) -> Section:
    def cell(rate: Rate | None) -> str:
        return f"{rate.count}/{rate.total} {phrases.percent(rate.value)}" if rate else "-"

    notable, passing = situations_by_interest(result)
    rows = [(situation_name(result, one), cell(one.before), cell(one.after)) for one in notable]
    header = ("Situation", "Before" if any(one.after for one in notable) else "Passing", "After")
    blocks = table(header, rows, limit)
    if passing:
        names = phrases.named([situation_name(result, one) for one in passing])
        blocks.append(f"Every query passes in: {names}.")
    return Section("Drafted queries that pass, by situation (model-labelled)", blocks)


def drafted_queries(result: Result, limit: int) -> Section:
    """Those that the new text lost or gained, and those that fail whatever the text."""
    rows = sorted(result.drafted, key=lambda row: row.split != "test")
    lost = [_item("Lost", row) for row in rows if row.passed and row.passed_after is False]
    gained = [_item("Gained", row) for row in rows if row.passed is False and row.passed_after]
    failing = [row for row in rows if row.passed is False and not row.passed_after]
    blocks: list[Block] = []
    tally = f"{len(failing):,} failing"
    if any(row.passed_after is not None for row in rows):
        tally, edited = f"{len(gained):,} gained, {len(lost):,} lost", edited_skills(result)
        failing = [row for row in failing if row.passed_after is False or row.skill not in edited]
        if any(row.split != "test" and row.passed_after is (not row.passed) for row in rows):
            blocks.append("These counts include the queries that the rewriter learnt from.")
    blocks += first(lost, limit) + first(gained, min(limit, GAINS_SHOWN))
    blocks += first([_item("Fails", row) for row in failing], min(limit, GAINS_SHOWN))
    return Section(f"{len(rows):,} drafted queries (model-labelled): {tally}", blocks)


def _item(word: str, row: DraftedQueryRow) -> Item:
    wanted = f"should {'' if row.should_trigger else 'not '}load {row.skill}"
    text = f"{word} {phrases.quoted(row.query)} ({wanted})"
    return Item(text, mark="+" if word == "Gained" else "x")
