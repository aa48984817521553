"""RunSpec: everything a run needs. The command, a config file and a job all build one."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from optimizer.core.backends import BACKENDS, BUDGETED_AGENTS, BUDGETS, spec_forms
from optimizer.core.base import Frozen
from optimizer.core.limits import MAX_QUERIES
from optimizer.core.state_folder import default_state


class ProviderSpec(NamedTuple):
    """A SPEC taken apart: `claude-code:sonnet` is kind `claude-code`, target `sonnet`."""

    kind: str
    target: str


def parse_spec(spec: str) -> ProviderSpec:
    kind, _, target = (part.strip() for part in spec.partition(":"))
    kind = kind.lower()
    backend = BACKENDS.get(kind)
    if backend is None or (target and not backend.target):
        raise ValueError(f"{spec!r} is not known; use one of {spec_forms()}")
    if backend.needs_target and not target:
        raise ValueError(f"{kind} needs more: write {kind}:{backend.target}")
    return ProviderSpec(kind, target)


def _tidy_spec(spec: str) -> str:
    kind, target = parse_spec(spec)
    return f"{kind}:{target}" if target else kind


def _tidy_rewriter(spec: str) -> str:
    return "none" if spec.strip().lower() == "none" else _tidy_spec(spec)


def _as_several(value: object) -> object:
    if value is None:
        return ()
    return (value,) if isinstance(value, str | Path) else value


class Price(Frozen):
    """US dollars per million tokens."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)


@dataclass(frozen=True)
class Flag:
    """How a field is given on the command line. Its help is the field's description."""

    metavar: str
    section: str
    name: str = ""
    """The flag, where it is not the field's name with dashes."""
    only: str = ""
    """The command that takes it, where that is not both `optimize` and `evaluate`."""
    common: bool = False
    """Shown by `--help`. The rest are shown by `--help-all`."""
    words: tuple[str, ...] = ()
    """Values of a path that are keywords, and name no file."""
    prose: bool = False
    """The value is text for people to read, not an argument for a program."""


INPUTS = "Skills and queries"
HOSTS = "Hosts"
REWRITING = "Rewriting"
SCORING = "Scoring"
GATES = "Gates"
BEHAVIOR = "Behavior cases"
SPENDING = "Time and money"
FILES = "Files and output"

_Host = Annotated[str, AfterValidator(_tidy_spec)]
_ModelOrNone = Annotated[str, AfterValidator(_tidy_rewriter)]
if TYPE_CHECKING:
    _ListingRule = str
    _Listing = str
else:
    _ListingRule = Literal[BUDGETED_AGENTS]
    _Listing = Literal[BUDGETS]


class RunSpec(Frozen):
    """The options of a run. Field names are the config keys; repeatable flags are plural.

    This is the one declaration of each: flags, help and the reading of config files follow it.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    path: Path = Field(description="A skill's folder or SKILL.md, or a folder of skills.")
    queries: Annotated[
        tuple[Path, ...], BeforeValidator(_as_several), Flag("FILE", INPUTS, common=True)
    ] = Field((), description="Labelled queries. Default: searched for.")
    skills: Annotated[tuple[str, ...], Flag("NAME", INPUTS, "--skill", common=True, prose=True)] = (
        Field((), description="A skill to work on, in a collection. Default: all.")
    )
    catalogs: Annotated[
        tuple[Path, ...], Flag("DIR", INPUTS, "--catalog", words=("installed",))
    ] = Field((), description="Other skills to compete with, or `installed` for your own.")
    routers: Annotated[
        tuple[Path, ...] | None, Flag("FILE", INPUTS, "--router", words=("none",))
    ] = Field(None, description="A file that holds a router map, or `none`. Default: found.")
    workspace: Annotated[Path | None, Flag("DIR", INPUTS)] = Field(
        None, description="A project to copy into each run of an agent."
    )
    ignore: Annotated[tuple[str, ...], Flag("RULE[:GLOB]", INPUTS, only="check")] = Field(
        (), description="Waive a rule, everywhere or for the files and folders that match."
    )

    hosts: Annotated[tuple[_Host, ...], Flag("SPEC", HOSTS, "--host", common=True)] = Field(
        ("local",),
        min_length=1,
        description=f"Who decides what loads: {spec_forms()}. Default: local, a free proxy.",
    )
    listing: Annotated[_ListingRule | None, Flag("AGENT", HOSTS)] = Field(
        None,
        description="Show local, anthropic and openai the listing of an agent: "
        f"{', '.join(BUDGETED_AGENTS)}.",
    )
    listing_budget: Annotated[int | None, Flag("N", HOSTS)] = Field(
        None, ge=1, description="The listing's size: characters, or tokens for Codex."
    )
    lean: Annotated[bool, Flag("", HOSTS)] = Field(
        False, description="Run agents without their built-in skills and most tools."
    )
    show_descriptions: Annotated[bool, Flag("", HOSTS)] = Field(
        False, description="Have Codex list descriptions, which it hides by default."
    )
    max_turns: Annotated[int, Flag("N", HOSTS)] = Field(
        3, ge=1, le=100, description="Turns within which a load counts."
    )
    anthropic_client: Annotated[Literal["api", "bedrock", "vertex"], Flag("NAME", HOSTS)] = Field(
        "api", description="For anthropic: api, bedrock or vertex."
    )
    local_model: Annotated[Path | None, Flag("DIR", HOSTS)] = Field(
        None, description="A folder with local's embedding model, for use offline."
    )

    rewriter: Annotated[
        _ModelOrNone | None, Flag("SPEC", REWRITING, only="optimize", common=True)
    ] = Field(
        None,
        description="Who writes: a SPEC as for --host, or `none`. Default: the first host; local "
        "for a command: host.",
    )
    candidates: Annotated[
        tuple[str, ...],
        Flag("TEXT", REWRITING, "--candidate", only="optimize", common=True, prose=True),
    ] = Field((), description="A description of your own to try.")
    rewrites: Annotated[int, Flag("N", REWRITING, only="optimize")] = Field(
        4, ge=0, le=200, description="Candidates asked of the rewriter."
    )
    grow: Annotated[int | None, Flag("N", REWRITING, only="optimize")] = Field(
        None,
        ge=0,
        le=MAX_QUERIES,
        description="The most queries to draft for a skill; 0 drafts none. Default: as many as "
        "the method needs, when the rewriter is a model.",
    )
    max_chars: Annotated[int, Flag("N", REWRITING)] = Field(
        1024, ge=1, description="Budget for one description."
    )
    total_chars: Annotated[
        Annotated[int, Field(ge=1)] | _Listing | None,
        Flag("N", REWRITING, only="optimize", common=True),
    ] = Field(
        None,
        description=f"Budget for all descriptions, or the listing to fit: {', '.join(BUDGETS)}.",
    )
    map_chars: Annotated[int | None, Flag("N", REWRITING, only="optimize")] = Field(
        None, ge=1, description="Budget for a router map's goals. Default: their size plus 1024."
    )
    pins: Annotated[
        tuple[str, ...], Flag("PHRASE", REWRITING, "--pin", only="optimize", prose=True)
    ] = Field((), description="A phrase that rewrites must keep wherever the original has it.")
    draft_router: Annotated[bool, Flag("", REWRITING, only="optimize")] = Field(
        False, description="Draft a router for a collection with none."
    )
    check_behavior: Annotated[bool, Flag("", BEHAVIOR, only="optimize")] = Field(
        False, description="Hold back a description that makes behavior cases worse."
    )

    runs: Annotated[int, Flag("N", SCORING)] = Field(
        3, ge=1, le=100, description="Runs of each query."
    )
    threshold: Annotated[float, Flag("P", SCORING)] = Field(
        0.5, gt=0, le=1, description="Trigger rate from which a query counts as loading."
    )
    validation: Annotated[float, Flag("F", SCORING)] = Field(
        0.4, ge=0, lt=1, description="Share of the queries held out to choose on."
    )
    seed: Annotated[int, Flag("N", SCORING)] = Field(
        0, ge=0, lt=2**32, description="Seed of the split and the search."
    )
    protocol: Annotated[Literal["race", "fixed"], Flag("NAME", SCORING, only="optimize")] = Field(
        "race", description="race, or fixed: every run of every candidate, and no confirmation."
    )
    error_rate: Annotated[float, Flag("P", SCORING, only="optimize")] = Field(
        0.05, gt=0, le=0.5, description="Chance of a false claim."
    )
    confirm_runs: Annotated[int | None, Flag("N", SCORING, only="optimize")] = Field(
        None,
        ge=1,
        le=200,
        description="Fresh runs of each query, for each text, when confirming without drafts.",
    )

    fail_under: Annotated[float | None, Flag("RATE", GATES, common=True)] = Field(
        None, ge=0, le=1, description="Exit 1 if the worst host passes under this share (0 to 1)."
    )
    baseline: Annotated[str | None, Flag("GIT_REF", GATES, only="evaluate", common=True)] = Field(
        None, description="Also measure the skills as at this ref."
    )
    gate: Annotated[
        Literal["improved", "no-worse"] | None,
        Flag("no-worse", GATES, only="evaluate", common=True),
    ] = Field(None, description="Exit 1 if a skill is worse than at --baseline.")
    junit: Annotated[Path | None, Flag("FILE", GATES, only="evaluate", common=True)] = Field(
        None, description="Write JUnit XML, with one test case for each skill."
    )
    compare_clean: Annotated[bool, Flag("", SCORING, only="evaluate")] = Field(
        False, description="Also measure without the catalog."
    )

    cases: Annotated[Path | None, Flag("FILE", BEHAVIOR, only="optimize")] = Field(
        None, description="The behavior cases. Default: evals/evals.json beside the skill."
    )
    grader: Annotated[_ModelOrNone | None, Flag("SPEC", BEHAVIOR, only="optimize")] = Field(
        None,
        description="The model that grades sentences, or `none`. Default: the first host that is "
        "a model.",
    )
    inline: Annotated[bool, Flag("", BEHAVIOR, only="behavior")] = Field(
        False, description="Put the instructions and references in the prompt."
    )
    allow_shell: Annotated[bool, Flag("", BEHAVIOR, only="optimize")] = Field(
        False, description="Let agents run shell commands in a case."
    )
    skill_creator_names: Annotated[bool, Flag("", FILES, only="behavior")] = Field(
        False, description="Write files for skill-creator's viewer."
    )
    description: Annotated[str | None, Flag("TEXT", INPUTS, prose=True)] = Field(
        None,
        min_length=1,
        description="For evaluate, a text to measure in place of the skill's; else a --candidate.",
    )

    concurrency: Annotated[int | None, Flag("N", SPENDING)] = Field(
        None, ge=1, le=256, description="Runs at once. Default: per host."
    )
    timeout: Annotated[float | None, Flag("S", SPENDING)] = Field(
        None, gt=0, description="Seconds allowed for one run. Default: per host."
    )
    max_runs: Annotated[int | None, Flag("N", SPENDING)] = Field(
        None, ge=0, description="Launch no more runs than this, and no more paid model calls."
    )
    max_cost: Annotated[float | None, Flag("USD", SPENDING, common=True)] = Field(
        None, ge=0, description="Spend no more than this, on all calls together."
    )
    prices: Annotated[dict[str, Price], Flag("MODEL=IN,OUT", SPENDING, "--price")] = Field(
        {}, description="A model's price, in US dollars per million tokens."
    )
    run_cost: Annotated[float | None, Flag("USD", SPENDING)] = Field(
        None, ge=0, description="The price of one call of a command: SPEC."
    )
    dry_run: Annotated[bool, Flag("", SPENDING, common=True)] = Field(
        False, description="Print the plan and launch nothing."
    )

    out: Annotated[Path | None, Flag("DIR", FILES)] = Field(
        None, description="The run's folder. Default: a new one in .optimize-description/runs."
    )
    state: Annotated[str | Path, Flag("PATH_OR_URL", FILES)] = Field(
        default_factory=default_state,
        description="SQLite file or Postgres URL. Default: the nearest .optimize-description "
        "upwards, else one at the repository's root.",
    )
    fresh: Annotated[bool, Flag("", FILES)] = Field(False, description="Reuse no stored run.")
    cwd: Path | None = Field(
        None, description="Where command: lines run. Default: the config file's folder."
    )

    @property
    def rewriter_spec(self) -> str:
        """Who writes candidates, with the default filled in."""
        first = self.hosts[0]
        return self.rewriter or ("local" if parse_spec(first).kind == "command" else first)
