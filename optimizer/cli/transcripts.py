"""The `transcripts` command."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optimizer.cli import console
from optimizer.cli.options import Options, takes
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec

if TYPE_CHECKING:
    from optimizer.core.collection import Collection
    from optimizer.transcripts.survey import TranscriptSurvey


@takes("path", "skills", "config", "json")
def transcripts(
    options: Options,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="DIR",
            help="Read every conversation in DIR, such as ~/.claude/projects or ~/.codex/sessions. "
            "Default: each agent's, about this repository.",
        ),
    ] = None,
    since: Annotated[
        float | None, typer.Option(metavar="DAYS", min=0, help="Read only the last DAYS days.")
    ] = None,
) -> None:
    """Find missed skills in your saved conversations.

    Counts how often your agents chose each skill and how often you had to ask for it, and writes
    the prompts as queries for you to review. It calls no model, masks secrets, and writes only to
    a folder that git ignores.

    \b
    Examples:
      optimize-description transcripts .claude/skills --since 30
      optimize-description transcripts skills/ --from ~/.claude/projects
    """
    spec = options.spec()

    from optimizer.cli.outcome import near
    from optimizer.core.state_folder import nearest_state_folder
    from optimizer.skills.discover import read_collection
    from optimizer.transcripts.review_file import add_rows, review_file
    from optimizer.transcripts.saved import project_of
    from optimizer.transcripts.survey import survey

    collection = read_collection(spec.path, routers=())
    for skipped in collection.skipped:
        if skipped.unreadable:
            console.warn(f"{skipped.name} is left out: {skipped.reason}")
    project = project_of(spec.path)
    source = source.expanduser() if source else None
    found = survey(collection, spec.skills, project=project, source=source, days=since)
    file = review_file(spec.path, project, nearest_state_folder())
    added = add_rows(file, found.rows) if found.rows else 0

    _tell_reading(found, f"in {source}" if source else f"about {project}", since)
    if options.json:
        console.print_json(_as_json(found, file))
    elif found.reading.conversations:
        _print_skills(found)
        _print_queries(found, near(str(file)), added)
        if found.rows:
            own = _own_files(collection, {row.skill for row in found.rows})
            _print_next(found, spec.path, [*own, str(near(str(file)))])


def _as_json(found: "TranscriptSurvey", file: Path) -> str:
    fields = {
        "skills": [skill._asdict() for skill in found.skills],
        "queries": [row._asdict() for row in found.rows],
        "file": str(file.absolute()) if found.rows else None,
        "conversations": found.reading.conversations,
        "skipped_lines": found.reading.skipped_lines,
        "skipped_files": found.reading.skipped_files,
        "left_out": found.left_out,
    }
    return json.dumps(fields, indent=2)


def _tell_reading(found: "TranscriptSurvey", where: str, days: float | None) -> None:
    from optimizer.report.phrases import count

    reading = found.reading
    if days is not None:
        where += f" from the last {days:g} days"
    if reading.conversations:
        agents = ", ".join(f"{agent} {n:,}" for agent, n in reading.conversations.most_common())
        total = count(reading.conversations.total(), "conversation")
        console.notice(f"Read {total} {where} ({agents}).")
    else:
        console.notice(
            f"Found no conversation {where}. To read those of every project, name an agent's "
            "folder: --from ~/.claude/projects, or --from ~/.codex/sessions."
        )
    if reading.skipped_lines:
        console.notice(f"Skipped {count(reading.skipped_lines, 'cut or unknown line')}.")
    if reading.skipped_files:
        files = count(reading.skipped_files, "file")
        console.notice(f"Skipped {files}: unreadable, compressed or in an older format.")
    if found.left_out:
        prompts = count(found.left_out, "prompt")
        console.notice(f"Left out {prompts} that would make no sense as a query alone.")
    if found.no_room:
        prompts = count(found.no_room, "older prompt")
        console.notice(f"The counts are whole, but {prompts} were not searched for queries.")


def _print_skills(found: "TranscriptSurvey") -> None:
    from optimizer.report.text import visible_line

    used = [skill for skill in found.skills if skill.loads or skill.by_hand]
    used.sort(key=lambda skill: (-skill.by_hand, -skill.loads, skill.name))
    if used:
        console.say("\nAgent chose  You asked  Skill", "bold")
    for skill in used:
        console.say(f"{skill.loads:11,}  {skill.by_hand:9,}  {visible_line(skill.name)}")
    if never := [skill.name for skill in found.skills if skill not in used]:
        console.say(f"\nNever loaded: {visible_line(', '.join(never))}")


def _print_queries(found: "TranscriptSurvey", file: Path, added: int) -> None:
    from optimizer.report import phrases

    if not found.rows:
        console.say("\nNo prompt could become a query, so nothing was written.")
        return
    kinds = Counter(row.evidence for row in found.rows)
    console.say(f"\n{phrases.queries(len(found.rows))} for review, {added:,} new, in {file}")
    meanings = {
        "asked_by_hand": "missed: you asked for the skill next",
        "loaded": "loaded the skill",
        "near": "near a skill, and nothing loaded: left out until you set should_trigger",
    }
    for evidence, number in kinds.items():
        console.say(f"{number:6,}  {meanings[evidence]}")


def _own_files(collection: "Collection", skills: set[str]) -> list[str]:
    """These skills' query files, which a run no longer looks for once a file is named."""
    from optimizer.queries.read import read_queries

    try:
        query_set = read_queries(collection, (), sorted(skills), need_split=False)
    except InputError:
        return []
    return [read.file for read in query_set.files]


def _print_next(found: "TranscriptSurvey", path: Path, files: list[str]) -> None:
    from optimizer.report.commands import command_for

    ((agent, _),) = found.reading.conversations.most_common(1)
    console.say("\nNext", "bold")
    if any(row.should_trigger is None for row in found.rows):
        console.say("Set should_trigger in the near rows.")
    console.say("Read the file, as a run sends its prompts to the model. Then:")
    console.say("  " + command_for([], RunSpec(path=path), queries=files, hosts=agent))
