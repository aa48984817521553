"""Every flag that commands share, declared once. Each is named for its RunSpec field."""

from pathlib import Path
from typing import NamedTuple


class Flag(NamedTuple):
    flag: str
    metavar: str
    kind: object
    help: str


_WHAT = {
    "queries": Flag(
        "--queries", "FILE", Path, "Labelled queries. Default: found beside the skill."
    ),
    "skills": Flag(
        "--skill",
        "NAME",
        list[str],
        "In a collection, a skill to work on; repeatable. Default: all.",
    ),
    "catalogs": Flag(
        "--catalog",
        "DIR",
        list[Path],
        "Other skills to compete with, or `installed` for your own; repeatable.",
    ),
    "routers": Flag(
        "--router",
        "FILE",
        list[Path],
        "A file that holds a router map, or `none`; repeatable. Default: maps are found.",
    ),
    "workspace": Flag("--workspace", "DIR", Path, "A project to copy into each run of an agent."),
}

_HOSTS = {
    "hosts": Flag(
        "--host",
        "SPEC",
        list[str],
        "Who decides what loads; repeatable. One of local (the default, a free proxy), "
        "claude-code[:MODEL], codex[:MODEL], gemini[:MODEL], opencode[:MODEL], anthropic:MODEL, "
        "openai:MODEL or command:LINE.",
    ),
    "listing": Flag(
        "--listing",
        "AGENT",
        str,
        "Show local, anthropic and openai the listing that claude-code or codex would show.",
    ),
    "listing_budget": Flag(
        "--listing-budget", "N", int, "The listing's size: characters, or tokens for Codex."
    ),
    "lean": Flag("--lean", "", bool, "Run agents without their built-in skills and most tools."),
    "show_descriptions": Flag(
        "--show-descriptions", "", bool, "Have Codex list descriptions, which it hides by default."
    ),
    "max_turns": Flag("--max-turns", "N", int, "Turns within which a load counts. Default: 3."),
    "anthropic_client": Flag(
        "--anthropic-client", "NAME", str, "For anthropic: api (the default), bedrock or vertex."
    ),
    "local_model": Flag(
        "--local-model", "DIR", Path, "A folder with local's embedding model, for use offline."
    ),
}

_REWRITING = {
    "rewriter": Flag(
        "--rewriter",
        "SPEC",
        str,
        "Who writes: a SPEC as for --host, or `none`. Default: the first host; local for a "
        "command: host.",
    ),
    "candidates": Flag("--candidate", "TEXT", list[str], "A description of your own; repeatable."),
    "rewrites": Flag("--rewrites", "N", int, "Candidates asked of the rewriter. Default: 4."),
    "max_chars": Flag("--max-chars", "N", int, "Budget for one description. Default: 1024."),
    "total_chars": Flag(
        "--total-chars",
        "N",
        str,
        "Budget for all of a collection's descriptions; claude-code or codex for that agent's.",
    ),
    "map_chars": Flag(
        "--map-chars", "N", int, "Budget for a router map's goals. Default: their size plus 1024."
    ),
    "pins": Flag("--pin", "PHRASE", list[str], "A phrase that rewrites must keep; repeatable."),
    "draft_router": Flag("--draft-router", "", bool, "Draft a router for a collection with none."),
}

_BEHAVIOR = {
    "check_behavior": Flag(
        "--check-behavior", "", bool, "Hold back a description that makes behavior cases worse."
    ),
    "grader": Flag(
        "--grader",
        "SPEC",
        str,
        "The model that grades sentences, or `none`. Default: the first host that is a model.",
    ),
    "allow_shell": Flag("--allow-shell", "", bool, "Let agents run shell commands in a case."),
}

_SCORING = {
    "runs": Flag("--runs", "N", int, "Runs of each query. Default: 3."),
    "threshold": Flag(
        "--threshold",
        "P",
        float,
        "Trigger rate from which a query counts as loading. Default: 0.5.",
    ),
    "validation": Flag(
        "--validation", "F", float, "Share of the queries held out to choose on. Default: 0.4."
    ),
    "seed": Flag("--seed", "N", int, "Seed of the split and the search. Default: 0."),
    "protocol": Flag(
        "--protocol",
        "NAME",
        str,
        "race (the default), or fixed: every run of every candidate, and no confirmation.",
    ),
    "error_rate": Flag("--error-rate", "P", float, "Chance of a false claim. Default: 0.05."),
    "confirm_runs": Flag(
        "--confirm-runs", "N", int, "Fresh runs of each query, for each text, when confirming."
    ),
    "fail_under": Flag(
        "--fail-under", "RATE", float, "Exit 1 if the worst host passes under this share (0 to 1)."
    ),
    "baseline": Flag("--baseline", "GIT_REF", str, "Also measure the skills as at this ref."),
    "compare_clean": Flag("--compare-clean", "", bool, "Also measure without the catalog."),
}

_SPENDING = {
    "concurrency": Flag("--concurrency", "N", int, "Runs at once. Default: per host."),
    "timeout": Flag("--timeout", "S", float, "Seconds allowed for one run. Default: per host."),
    "max_runs": Flag("--max-runs", "N", int, "Launch no more runs than this."),
    "max_cost": Flag("--max-cost", "USD", float, "Spend no more than this, rewriter included."),
    "prices": Flag(
        "--price", "MODEL=IN,OUT", list[str], "US dollars per million tokens; repeatable."
    ),
    "run_cost": Flag("--run-cost", "USD", float, "The price of one call of a command: SPEC."),
    "dry_run": Flag("--dry-run", "", bool, "Print the plan and launch nothing."),
    "yes": Flag("--yes", "", bool, "Do not ask before a paid run."),
}

_FILES = {
    "out": Flag(
        "--out", "DIR", Path, "The run's folder. Default: a new one in .optimize-description/runs."
    ),
    "state": Flag(
        "--state",
        "PATH_OR_URL",
        str,
        "SQLite file or Postgres URL. Default: .optimize-description/state.db.",
    ),
    "fresh": Flag("--fresh", "", bool, "Reuse no stored run."),
    "config": Flag("--config", "FILE", Path, "These options as TOML. Flags win."),
    "json": Flag("--json", "", bool, "Print the result as JSON, and nothing else, on stdout."),
}

_SKILL_CREATOR = {
    "eval_set": Flag(
        "--eval-set", "FILE", Path, "--queries; also makes stdout skill-creator's JSON."
    ),
    "skill_path": Flag("--skill-path", "DIR", Path, "PATH."),
    "model": Flag("--model", "MODEL", str, "--host claude-code:MODEL, unless --host is given."),
    "description": Flag(
        "--description", "TEXT", str, "The text to evaluate; otherwise, a --candidate."
    ),
    "num_workers": Flag("--num-workers", "N", int, "--concurrency."),
    "runs_per_query": Flag("--runs-per-query", "N", int, "--runs."),
    "trigger_threshold": Flag("--trigger-threshold", "P", float, "--threshold."),
    "max_iterations": Flag("--max-iterations", "N", int, "--rewrites N-1: the original is one."),
    "holdout": Flag("--holdout", "F", float, "--validation."),
    "report": Flag(
        "--report", "FILE", str, "Copy report.html to FILE; `auto` opens it; `none` does neither."
    ),
    "results_dir": Flag(
        "--results-dir", "DIR", Path, "Write the run, with results.json, in a new folder in DIR."
    ),
    "verbose": Flag("--verbose", "", bool, "List every query's outcome on stderr."),
}

SECTIONS = {
    "Skills and queries": _WHAT,
    "Hosts": _HOSTS,
    "Rewriting": _REWRITING,
    "Scoring": _SCORING,
    "Behavior cases": _BEHAVIOR,
    "Time and money": _SPENDING,
    "Files and output": _FILES,
    "skill-creator's flags": _SKILL_CREATOR,
}
FLAGS = {name: flag for section in SECTIONS.values() for name, flag in section.items()}

WHAT = tuple(_WHAT)
HOSTS = tuple(_HOSTS)
REWRITING = tuple(_REWRITING)
SCORING = tuple(_SCORING)
SPENDING = tuple(_SPENDING)
FILES = tuple(_FILES)

EVALUATING = ("baseline", "compare_clean")
SEARCHING = (*REWRITING, *_BEHAVIOR, "protocol", "error_rate", "confirm_runs", "max_iterations")
