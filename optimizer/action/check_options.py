"""The options of a pull request's check. None of them comes from the pull request."""

import os
from pathlib import Path
from typing import Any

from optimizer.action.agents import called_by, missing_key
from optimizer.action.checkout import CiCheckout
from optimizer.action.runner import CiRunner
from optimizer.action.tasks import ActionInputs, CheckTask, path_within
from optimizer.core.backends import BUDGETED_AGENTS
from optimizer.core.base import fingerprint
from optimizer.core.config_file import read_toml, read_values, validate_spec
from optimizer.core.errors import InputError
from optimizer.core.paths import shown_from
from optimizer.core.spec import RunSpec, parse_spec

DEFAULT_MAX_COST = 10.0
DEFAULT_MAX_RUNS = 1_000  # for a command with no price

_EVENTS = ("pull_request", "merge_group")
_UNDER_TEST = ("path", "queries", "routers", "catalogs", "workspace")
# A file that is shared with other commands may set these, and the check would not be made.
_NOT_TAKEN = ("json", "yes", "dry_run", "description", "candidates", "total_chars")
_INPUT_OF = {"hosts": "host", "max_cost": "max-cost", "max_runs": "max-runs"}


def prepare_check(runner: CiRunner, inputs: ActionInputs) -> CheckTask:
    if runner.event_name not in _EVENTS:
        raise InputError(
            f"The check runs on {' and '.join(_EVENTS)}, not on {runner.event_name}. Change the "
            "workflow's `on`; to tune on a schedule, name a jobs file in the input `jobs`."
        )
    if inputs.token:
        raise InputError(
            "The check comments with the workflow's own token. Remove the input `token`."
        )
    checkout, event = CiCheckout(runner), runner.event()
    if checkout.head() != runner.commit:
        raise InputError(
            "The checkout is not the pull request merged into its base. Remove `ref` from "
            "actions/checkout, and make no commit before this step."
        )
    pull = event.get("pull_request")
    # The event's own base.sha can be older than the commit that GitHub merged into.
    base = checkout.first_parent() if pull else event["merge_group"]["base_sha"]
    checkout.fetch(base)
    spec, notes = _read_spec(runner, inputs, checkout, base)
    _refuse_new_links(checkout, base, spec.path)
    outsider = _outsider(runner, event)
    reachable, changes = _within_reach(spec, outsider)
    kinds = (parse_spec(host).kind for host in spec.hosts if reachable.hosts == ("local",))
    return CheckTask(
        spec=_with_a_cap(reachable),
        changes_config=bool(notes),
        stands_in_for=next((kind for kind in kinds if kind in BUDGETED_AGENTS), None),
        notes=(*changes, *notes),
        comment_on=pull["number"] if pull and not outsider else None,
    )


def _refuse_new_links(checkout: CiCheckout, base: str, path: Path) -> None:
    """A link could pass a file of the runner's off as a skill, or have another folder checked."""
    for name, _ in sorted(checkout.links("HEAD").items() - checkout.links(base).items()):
        real = Path(os.path.realpath(checkout.root / name))
        if not real.is_relative_to(checkout.root) or real.is_relative_to(checkout.root / ".git"):
            raise InputError(
                f"{name}: this link leads out of the repository's files, so nothing was read. "
                "Commit the file in its place."
            )
        if path.is_relative_to(checkout.root / name):
            raise InputError(
                f"{name}: this change makes it a link, or points it elsewhere. Set the input "
                "`path` to the folder where the skills really lie."
            )


def _read_spec(
    runner: CiRunner, inputs: ActionInputs, checkout: CiCheckout, base: str
) -> tuple[RunSpec, list[str]]:
    """The base's config, then the inputs. Commands run in a copy of the base."""
    root, copy = checkout.root, runner.home / "base"
    given = _given(inputs, root)
    config = path_within(root, "config", inputs.config) if inputs.config else None
    if "command" in f"{inputs.host} {inputs.rewriter}".lower():
        given["cwd"] = copy
    if config or "cwd" in given:
        checkout.export(base, copy)
    configured, notes = _configured(config, copy, checkout, base) if config else ({}, [])
    out = runner.home / "out" / fingerprint(runner.inputs)[:12]  # a job may check several paths
    fixed = {"baseline": base, "gate": "no-worse", "state": runner.state / "state.db"}
    fixed |= {"out": out, "junit": out / "junit.xml"}

    def label(name: str) -> str:
        return f"The input `{_INPUT_OF.get(name, name)}`" if name in given else f"{config}: {name}"

    spec = validate_spec({"path": root, **configured, **given, **fixed}, label)

    def in_copy(name: str) -> str:
        return name.replace(str(root), str(copy))

    rewriter = {"rewriter": in_copy(spec.rewriter)} if spec.rewriter else {}
    return spec.model_copy(update={"hosts": tuple(map(in_copy, spec.hosts)), **rewriter}), notes


def _given(inputs: ActionInputs, root: Path) -> dict[str, Any]:
    given = {
        "path": inputs.path and root / path_within(root, "path", inputs.path),
        "hosts": [line for line in inputs.host.splitlines() if line.strip()],
        "rewriter": inputs.rewriter,
        "max_cost": inputs.max_cost,
        "max_runs": inputs.max_runs,
    }
    return {name: value for name, value in given.items() if value}


def _configured(
    config: Path, copy: Path, checkout: CiCheckout, base: str
) -> tuple[dict[str, Any], list[str]]:
    file, root = copy / config, checkout.root
    if not file.exists():
        if not (root / config).exists():
            raise InputError(f"The input `config` names {config}, which does not exist.")
        return {}, [f"{config} is new, and was not used: it counts once it is merged."]
    with shown_from(copy):
        values = read_values(
            read_toml(file), base=file.parent, where=str(config), extra_keys=_NOT_TAKEN
        )

    def in_checkout(value: object) -> object:
        if isinstance(value, list):
            return [in_checkout(item) for item in value]
        if isinstance(value, Path) and value.is_relative_to(copy):
            return root / value.relative_to(copy)
        return value

    values = {
        name: in_checkout(value) if name in _UNDER_TEST else value
        for name, value in values.items()
        if name not in _NOT_TAKEN
    }
    if config.as_posix() in checkout.changed_since(base):
        return values, [f"This changes {config}. The check used the version on the base branch."]
    return values, []


def _outsider(runner: CiRunner, event: Any) -> str | None:
    """Who opened it, if GitHub gives their pull requests no secrets and a read-only token."""
    if not (pull := event.get("pull_request")):
        return None
    if (pull["head"].get("repo") or {}).get("full_name") != runner.repository:
        return "a fork"
    return "Dependabot" if os.environ.get("GITHUB_ACTOR") == "dependabot[bot]" else None


def _within_reach(spec: RunSpec, outsider: str | None) -> tuple[RunSpec, list[str]]:
    """Without the hosts and the rewriter that have no secret here."""
    reasons = {}
    for name in called_by(spec):
        if outsider and name != "local":
            reasons[name] = f"a pull request from {outsider} gets no secrets"
        elif key := missing_key(name):
            reasons[name] = f"the step's `env` has no value for {key}"
    notes = [f"{parse_spec(name).kind} was not used: {why}." for name, why in reasons.items()]
    changes: dict[str, object] = {"rewriter": None} if spec.rewriter in reasons else {}
    changes["hosts"] = tuple(host for host in spec.hosts if host not in reasons)
    if not changes["hosts"]:
        # A least pass rate that suits an agent says nothing of the proxy.
        changes |= {"hosts": ("local",), "fail_under": None}
        without = "" if spec.fail_under is None else ", and without fail_under"
        notes.append(f"The check ran on `local`, a free proxy{without}.")
    return spec.model_copy(update=changes), notes


def _with_a_cap(spec: RunSpec) -> RunSpec:
    if spec.max_cost is not None or spec.max_runs is not None or {*called_by(spec)} == {"local"}:
        return spec
    if spec.run_cost is None and "command" in {parse_spec(name).kind for name in called_by(spec)}:
        return spec.model_copy(update={"max_runs": DEFAULT_MAX_RUNS})
    return spec.model_copy(update={"max_cost": DEFAULT_MAX_COST})
