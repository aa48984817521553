"""RunSpec: everything a run needs. The command, a config file and a job all build one."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field

from optimizer.model.base import Frozen

STATE_FOLDER = Path(".optimize-description")
AGENTS = ("claude-code", "codex", "gemini", "opencode")
_NEEDS_TARGET = {"anthropic": "MODEL", "openai": "MODEL", "command": "COMMAND LINE"}


class ProviderSpec(NamedTuple):
    """A SPEC taken apart: `claude-code:sonnet` is kind `claude-code`, target `sonnet`."""

    kind: str
    target: str


def parse_spec(spec: str) -> ProviderSpec:
    kind, _, target = (part.strip() for part in spec.partition(":"))
    kind = kind.lower()
    if kind in _NEEDS_TARGET and not target:
        raise ValueError(f"{kind} needs more: write {kind}:{_NEEDS_TARGET[kind]}")
    if kind not in (*AGENTS, *_NEEDS_TARGET, "local") or (kind == "local" and target):
        known = ["local", *(f"{name}[:MODEL]" for name in AGENTS)]
        known += [f"{name}:{needs}" for name, needs in _NEEDS_TARGET.items()]
        raise ValueError(f"{spec!r} is not known; use one of {', '.join(known)}")
    return ProviderSpec(kind, target)


def _tidy_spec(spec: str) -> str:
    kind, target = parse_spec(spec)
    return f"{kind}:{target}" if target else kind


def _tidy_rewriter(spec: str) -> str:
    return "none" if spec.strip().lower() == "none" else _tidy_spec(spec)


class Price(Frozen):
    """US dollars per million tokens."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class RunSpec(Frozen):
    """The options of a run. Field names are the config keys; repeatable flags are plural."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    path: Path
    queries: Path | None = None
    skills: tuple[str, ...] = ()
    catalogs: tuple[Path, ...] = ()
    """Folders of other skills; the word `installed` stands for the user's own."""
    routers: tuple[Path, ...] | None = None
    """Files that hold the maps. None finds them; empty means that there are none."""
    workspace: Path | None = None

    hosts: tuple[Annotated[str, AfterValidator(_tidy_spec)], ...] = Field(("local",), min_length=1)
    listing: Literal["claude-code", "codex"] | None = None
    """An agent's listing rule, for hosts that have none of their own."""
    listing_budget: int | None = Field(None, ge=1)
    """Replaces the rule's default: characters for Claude Code, tokens for Codex."""
    lean: bool = False
    show_descriptions: bool = False
    max_turns: int = Field(3, ge=1, le=100)
    anthropic_client: Literal["api", "bedrock", "vertex"] = "api"
    local_model: Path | None = None

    rewriter: Annotated[str, AfterValidator(_tidy_rewriter)] | None = None
    candidates: tuple[str, ...] = ()
    rewrites: int = Field(4, ge=0, le=200)
    max_chars: int = Field(1024, ge=1)
    total_chars: Annotated[int, Field(ge=1)] | Literal["claude-code", "codex"] | None = None
    map_chars: int | None = Field(None, ge=1)
    """Budget for all the goals of one map; by default their present size plus 1,024."""
    pins: tuple[str, ...] = ()
    """Phrases that a rewrite must keep wherever the original has them."""
    draft_router: bool = False
    check_behavior: bool = False

    runs: int = Field(3, ge=1, le=100)
    threshold: float = Field(0.5, gt=0, le=1)
    validation: float = Field(0.4, ge=0, lt=1)
    """0 holds nothing out: candidates are then chosen on the training queries."""
    seed: int = Field(0, ge=0, lt=2**32)
    protocol: Literal["race", "fixed"] = "race"
    error_rate: float = Field(0.05, gt=0, le=0.5)
    confirm_runs: int | None = Field(None, ge=1, le=200)

    fail_under: float | None = Field(None, ge=0, le=1)
    baseline: str | None = None
    compare_clean: bool = False

    cases: Path | None = None
    """The behavior cases, where they are not in `evals/evals.json`."""
    grader: Annotated[str, AfterValidator(_tidy_rewriter)] | None = None
    inline: bool = False
    allow_shell: bool = False
    gate: Literal["improved", "no-worse"] | None = None
    skill_creator_names: bool = False
    description: str | None = Field(None, min_length=1)
    """For `evaluate` on one skill: measured in place of the file's description."""

    concurrency: int | None = Field(None, ge=1, le=256)
    timeout: float | None = Field(None, gt=0)
    max_runs: int | None = Field(None, ge=0)
    max_cost: float | None = Field(None, ge=0)
    prices: dict[str, Price] = {}
    """Model name to price, where none is known or the known one is wrong."""
    run_cost: float | None = Field(None, ge=0)
    """US dollars for one call of a `command:` host or rewriter."""
    dry_run: bool = False

    out: Path | None = None
    state: str | Path = STATE_FOLDER / "state.db"
    fresh: bool = False
    cwd: Path | None = None
    """Where `command:` lines run. A config or jobs file sets it to its own folder."""

    @property
    def rewriter_spec(self) -> str:
        """Who writes candidates, with the default filled in."""
        first = self.hosts[0]
        return self.rewriter or ("local" if parse_spec(first).kind == "command" else first)
