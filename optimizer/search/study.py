"""Choose how the next rewrite is asked for, from training results alone."""

from collections.abc import Sequence
from typing import Protocol

from optimizer.rewriters.base import EditKind

Settings = dict[str, str | int]

EDITS: tuple[EditKind, ...] = ("situations", "directive", "boundary", "restructure")
LENGTHS = {"longer": 1.6, "same": 1.1, "shorter": 0.75, "much longer": 2.5}
"""Target length, as a multiple of the parent's."""
PARENTS = ("best", "original")


class Chooser(Protocol):
    def __call__(self, history: Sequence[tuple[Settings, float]], seed: int) -> Settings: ...


def in_turn(history: Sequence[tuple[Settings, float]], seed: int) -> Settings:
    """Cycle through the settings, whatever came of them."""
    lap, step = divmod(len(history), len(EDITS))
    return {
        "edit": EDITS[step],
        "length": list(LENGTHS)[(lap + step) % len(LENGTHS)],
        "parent": PARENTS[lap % len(PARENTS)],
    }


def by_optuna(history: Sequence[tuple[Settings, float]], seed: int) -> Settings:
    """Let TPE choose, once it has results to learn from.

    The study is rebuilt from the history each time, so nothing of optuna's is stored.
    """
    if len(history) < len(EDITS) - 1 or len({value for _, value in history}) < 2:
        return in_turn(history, seed)
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    choices = {"edit": EDITS, "length": tuple(LENGTHS), "parent": PARENTS}
    space: dict[str, optuna.distributions.BaseDistribution] = {
        name: optuna.distributions.CategoricalDistribution(among) for name, among in choices.items()
    }
    sampler = optuna.samplers.TPESampler(seed=(seed + len(history)) % 2**32, n_startup_trials=0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.add_trials(
        optuna.trial.create_trial(
            params={name: settings[name] for name in space}, distributions=space, value=value
        )
        for settings, value in history
    )
    if len(history) < len(EDITS):
        # TPE never tries what it has not seen do well, so each kind of edit gets one turn.
        study.enqueue_trial({"edit": EDITS[len(history)]})
    return dict(study.ask(space).params)
