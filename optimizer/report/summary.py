"""`summary.md`: a run as the body of a pull request."""

from optimizer.core.result import Result
from optimizer.report import phrases
from optimizer.report.certainty import certainty
from optimizer.report.headline import label, why_stopped
from optimizer.report.markdown import markdown_sections
from optimizer.report.next_step import next_step
from optimizer.report.sections import Room, all_sections, warnings
from optimizer.report.text import markdown_command, markdown_text

MAX_BYTES = 60_000  # GitHub refuses a body of over 65,536 characters
_ROOMS = (Room(40, 15, 50), Room(15, 10, 40), Room(4, 5, 20), Room(1, 2, 5))
_CUT = "Some parts were too long for this page; report.html has them."


def summary_markdown(result: Result, *, with_next: bool = True) -> str:
    """The next command names this machine's paths, so a page for another machine leaves it out."""
    for room in _ROOMS:
        paragraphs = _paragraphs(result, room, with_next)
        if _size(paragraphs) <= MAX_BYTES:
            break
    else:
        while _size([*paragraphs, _CUT]) > MAX_BYTES:
            paragraphs.remove(max(paragraphs, key=len))
        paragraphs.append(_CUT)
    return "\n\n".join(paragraphs) + "\n"


def _paragraphs(result: Result, room: Room, with_next: bool) -> list[str]:
    title, step = f"{label(result)[0]}: {phrases.subject(result)}", next_step(result)
    to_do = (f"**Next:** {markdown_text(step.purpose)}", markdown_command(step.command))
    sections = [*all_sections(result, room), warnings(result, room.items)]
    opening = [sections.pop(0)] if result.change else []  # its skills, before and after
    return [
        f"## {markdown_text(title)}",
        markdown_text(result.headline),
        *(f"> {markdown_text(text)}" for text in [why_stopped(result)] if text),
        *markdown_sections(opening),
        f"**How sure:** {markdown_text(certainty(result))}",
        *(to_do if with_next else ()),
        *markdown_sections(sections),
    ]


def _size(paragraphs: list[str]) -> int:
    return sum(len(paragraph.encode()) + 2 for paragraph in paragraphs)
