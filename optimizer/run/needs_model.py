"""Tell a user who has no queries, and has named no model, the command that drafts them."""

from collections.abc import Sequence

from optimizer.core.backends import AGENTS, spec_forms
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.factory import installed_agents
from optimizer.report.commands import command_for

_FOR_DRAFT_QUERIES = {"path", "skills", "catalogs", "routers", "anthropic_client", "state"}


def how_to_tune(spec: RunSpec) -> str:
    """The same run, with what it takes to draft."""
    model, caveat = suggested_model(spec)
    changes: dict[str, object] = {"rewriter": model, "grow": None, "protocol": None}
    if spec.hosts == ("local",) and model != spec.rewriter:
        changes["hosts"] = [model]
    if changes.get("hosts", list(spec.hosts)) == [model] and not model.startswith("command:"):
        changes["rewriter"] = None
    if not spec.rewrites:
        changes["rewrites"] = None
    command = command_for([], spec, **changes)
    return f"To have a model draft queries and tune on them, run `{command}`.{caveat}"


def how_to_draft(spec: RunSpec, flags: Sequence[str] = (), **options: object) -> str:
    """`draft-queries` on the same skills. `flags` are those of that command alone."""
    model, caveat = suggested_model(spec)
    usable = RunSpec(**spec.model_dump(include=_FOR_DRAFT_QUERIES))
    command = " ".join([command_for(["draft-queries"], usable, rewriter=model, **options), *flags])
    return f"To have a model draft queries, run `{command}`.{caveat}"


def suggested_model(spec: RunSpec) -> tuple[str, str]:
    """A model that the spec names, or else an installed agent; and a sentence if there is none."""
    named = [spec.rewriter] if spec.rewriter not in (None, "none", "local") else []
    named += [host for host in spec.hosts if parse_spec(host).kind not in ("local", "command")]
    if found := next(filter(None, named), None) or next(iter(installed_agents()), None):
        return found, ""
    usual = next(iter(AGENTS))
    forms = spec_forms(without="local")
    return usual, f" No agent is on PATH, so install {usual} first, or name another of {forms}."
