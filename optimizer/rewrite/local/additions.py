"""Append the body's own statements to a text. The author's sentences stay as they are."""

from collections.abc import Iterator, Sequence

from optimizer.rewrite.brief import Brief
from optimizer.rewrite.local.body import Statement, read_material
from optimizer.rewrite.local.words import capitalised, closed, form_of, stems
from optimizer.skills.sentences import exclusion_start, is_exclusion, is_trigger, split_sentences

_THIN_CHARS = 130
_NEW_SHARE = 0.4
_USUAL_ADDITION, _LARGEST_ADDITION, _LARGEST_GOAL_ADDITION = 260, 480, 140


def longer_descriptions(brief: Brief, parent: str) -> Iterator[str]:
    """Best first. Exclusions lead where the edit is a boundary."""
    sentences = split_sentences(parent)
    purpose = read_material(brief.skill.body).purpose
    start = sentences
    if purpose and len(parent) < _THIN_CHARS and _is_news(purpose, stems(parent)):
        place = 0 if is_trigger(" ".join(sentences[:1])) else 1
        start = [*sentences[:place], purpose, *sentences[place:]]
    bounded = _with_statements(sentences, brief, _USUAL_ADDITION, wanted=False)
    widened = [
        _with_statements(base, brief, room, wanted=True)
        for base in (start, sentences)
        for room in (_USUAL_ADDITION, _LARGEST_ADDITION)
    ]
    both = _with_statements(widened[1], brief, _USUAL_ADDITION, wanted=False)
    texts = [bounded, both, *widened] if brief.edit == "boundary" else [*widened, both, bounded]
    for text in (*texts, start):
        yield _joined(text)


def longer_goals(brief: Brief) -> Iterator[str]:
    """The goal of a map's line with two more situations, then with one, in the line's manner."""
    goal = brief.parent.strip()
    room = min(brief.max_chars - len(goal) - len("; ?"), _LARGEST_GOAL_ADDITION)
    pieces = [statement.text for statement in _by_need(brief, stems(goal), wanted=True)]
    pieces = [piece for piece in pieces if len(piece) <= room and _is_news(piece, stems(goal))]
    if goal.endswith("?"):  # "Write a test?" would ask something else than "Writing a test?"
        pieces = [piece for piece in pieces if form_of(piece) == "gerund"]
    for index, piece in enumerate(pieces):
        for second in pieces[index + 1 : index + 2]:
            if len(piece + second) <= room:
                yield _extended(_extended(goal, piece), second)
        yield _extended(goal, piece)


def _extended(goal: str, piece: str) -> str:
    if not goal:
        return capitalised(piece)
    if goal[-1] in "?.":
        return f"{goal} {capitalised(piece)}{goal[-1]}"
    if is_exclusion(split_sentences(goal)[-1]):
        return f"{goal}. {capitalised(piece)}"
    return f"{goal}; {piece}"


def _with_statements(sentences: list[str], brief: Brief, room: int, *, wanted: bool) -> list[str]:
    """With the statements that are needed most and fit, in the author's order."""
    # Exclusions count as known: the body must not bring back what the description turns away.
    known = stems(" ".join([*sentences, brief.skill.when_to_use]))
    room = min(room, brief.max_chars - len(_joined(sentences)) - len(". "))
    in_order = read_material(brief.skill.body).statements
    chosen: list[Statement] = []
    for statement in _by_need(brief, known, wanted=wanted):
        more = sorted([*chosen, statement], key=in_order.index)
        if _is_news(statement.text, known) and len(" ".join(_worded(more))) <= room:
            chosen, known = more, known | stems(statement.text)
    return _inserted(sentences, _worded(chosen)) if wanted else sentences + _worded(chosen)


def _by_need(brief: Brief, known: frozenset[str], *, wanted: bool) -> list[Statement]:
    """First those whose new words occur in the misses that they could cure, and not the others."""

    def need(statement: Statement) -> int:
        new = stems(statement.text) - known
        return sum(
            len(new & stems(miss.query)) * (1 if miss.should_trigger == wanted else -1)
            for miss in brief.misses
        )

    statements = read_material(brief.skill.body).statements
    return sorted((one for one in statements if one.wanted is wanted), key=need, reverse=True)


def _is_news(text: str, known: frozenset[str]) -> bool:
    new = stems(text) - known
    return len(new) >= min(2, len(stems(text))) and len(new) > _NEW_SHARE * len(stems(text))


def _worded(statements: Sequence[Statement]) -> list[str]:
    """A list stays a list, after a colon, so that its items need no grammar to fit."""
    sentences: dict[tuple[str, str], list[str]] = {}
    for wanted, lead, text in statements:
        opening = f"Use {lead}" if wanted else f"Do not use {lead}"
        sentences.setdefault((opening, "" if lead.endswith(":") else text), []).append(text)
    return [closed(f"{opening} {'; '.join(texts)}") for (opening, _), texts in sentences.items()]


def _inserted(sentences: list[str], added: Sequence[str]) -> list[str]:
    """After all that the skill is for, and before the exclusions that close the text."""
    place = len(sentences)
    while place > 1 and exclusion_start(sentences[place - 1]) == 0:
        place -= 1
    return [*sentences[:place], *added, *sentences[place:]]


def _joined(sentences: Sequence[str]) -> str:
    if len(sentences) == 1:
        return sentences[0]
    return " ".join(closed(sentence.rstrip(",;:")) for sentence in sentences)
