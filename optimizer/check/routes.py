"""Lines of a map that point nowhere, and skills that it leaves out."""

import difflib
from collections.abc import Iterator

from optimizer.core.collection import Collection, SkillMap
from optimizer.skills.finding import Finding

_MOST_NAMED = 30
_MANY_TIMES = 4


def map_findings(collection: Collection, found: SkillMap) -> Iterator[Finding]:
    what = "map" if found.router else "index"
    names = [skill.name for skill in collection.skills]
    for route in found.dangling:
        points = "may point" if route.doubtful else "points"
        for target in route.targets:
            close = difflib.get_close_matches(target, names, n=1, cutoff=0.8)
            remedy = f"Did you mean `{close[0]}`?" if close else "Correct the name."
            yield Finding(
                found.file,
                route.line,
                "warning" if route.doubtful else "error",
                "dangling-route",
                f"This line of the {what} {points} nowhere: there is no skill `{target}`.",
                f"{remedy} If the skill is gone, delete the line; if it is installed from "
                "elsewhere, pass --catalog.",
            )
    if found.left_out and not _serves_one_family(found):
        named = ", ".join(f"`{name}`" for name in found.left_out[:_MOST_NAMED])
        if (more := len(found.left_out) - _MOST_NAMED) > 0:
            named += f" and {more:,} more"
        yield Finding(
            found.file,
            found.routes[0].line if found.routes else 1,
            "warning",
            "left-off-map",
            f"The {what} leaves out {named}.",
            "Add a line for each that it should lead to.",
        )


def _serves_one_family(found: SkillMap) -> bool:
    """In a large catalog, a map of a few skills is not meant to lead to the rest."""
    reached = {target for route in found.routes for target in route.targets}
    return len(found.left_out) > max(_MOST_NAMED, _MANY_TIMES * len(reached))
