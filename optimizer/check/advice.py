"""What to do about a listing that overflows."""

import shlex

from optimizer.check.listings import View
from optimizer.core.collection import Collection
from optimizer.core.paths import shown
from optimizer.core.spec import RunSpec
from optimizer.hosts import listing

# With less room than this for each, descriptions can no longer say when to use their skills.
_USEFUL_CHARS = 80


def overflow_remedy(view: View, collection: Collection, spec: RunSpec) -> str:
    """The command that shortens the descriptions, where shortening can be enough."""
    skills = [
        s for s in collection.skills if s.kind == "skill" and listing.is_offered(s, view.rule)
    ]
    room = listing.description_room(view.rule, collection, view.budget, built_ins=view.built_ins)
    if room < sum(min(len(skill.description), _USEFUL_CHARS) for skill in skills):
        return (
            f"Shortening cannot mend this: {room // len(skills)} characters are left for each. "
            f"Install fewer skills at once, or {view.budgeted.more_room}."
        )
    words = ["optimize-description", str(shown(collection.root)), "--total-chars", view.label]
    if spec.listing_budget:
        words += ["--listing-budget", str(spec.listing_budget)]
    for catalog in spec.catalogs:
        words += ["--catalog", str(shown(catalog))]
    return (
        "Install fewer skills, or shorten the descriptions (the free rewriter only trims; add a "
        f"model as --rewriter to cut deeper): {shlex.join(words)}"
    )
