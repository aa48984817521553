"""`summary.md`: a run as the body of a pull request."""

from optimizer.model.result import Result
from optimizer.report import phrases
from optimizer.report.markdown import markdown_sections
from optimizer.report.sections import Room, all_sections, warnings
from optimizer.report.text import markdown_text

MAX_BYTES = 60_000  # GitHub refuses a body of over 65,536 characters
_ROOMS = (Room(40, 15, 50), Room(15, 10, 40), Room(4, 5, 20), Room(1, 2, 5))
_CUT = "Some parts were too long for this page; report.html has them."


def summary_markdown(result: Result) -> str:
    for room in _ROOMS:
        paragraphs = _paragraphs(result, room)
        if _size(paragraphs) <= MAX_BYTES:
            break
    else:
        while _size([*paragraphs, _CUT]) > MAX_BYTES:
            paragraphs.remove(max(paragraphs, key=len))
        paragraphs.append(_CUT)
    return "\n\n".join(paragraphs) + "\n"


def _paragraphs(result: Result, room: Room) -> list[str]:
    title = f"{phrases.label(result)[0]}: {phrases.subject(result)}"
    cautions = [text for text in (phrases.proxy_note(result), result.stopped) if text]
    return [
        f"## {markdown_text(title)}",
        markdown_text(result.headline),
        *(f"> {markdown_text(text)}" for text in cautions),
        *markdown_sections([*all_sections(result, room), warnings(result, room.items)]),
    ]


def _size(paragraphs: list[str]) -> int:
    return sum(len(paragraph.encode()) + 2 for paragraph in paragraphs)
