"""Which skills the local host loads: from the listing and index lines, then through routers."""

import asyncio
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from optimizer.hosts.local_features import FEATURES, Offer, Reading, Rivals, read_offer
from optimizer.hosts.local_text import Profile, Profiler
from optimizer.model.collection import Listed, SkillMap
from optimizer.providers.embeddings import Embedder

_LOAD_AT = 0.5
# An agent that has loaded a router is looking for a line to follow, and needs less persuading.
_FOLLOW_AT = 0.35
_SHOWN_IN_TRACE = 3
_ASKED_BY_NAME = re.compile(
    r"""
      ^\s*[/$]([\w:-]+)(?!\S)
    | (?<!not\ )(?<!n't\ )(?<!never\ )\b(?:use|load|invoke|run)\ (?:the\ )?
      (?: [`"']?([\w:.-]+)[`"']?\ (?:skill|subagent|agent)\b
        | (?:skill|subagent|agent)\ (?:named\ |called\ )?[`"']?([\w:-]+) )
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Menu(NamedTuple):
    """The offers that are in view at one step."""

    skills: tuple[str, ...]
    """For each offer, the skill that it leads to."""
    rivals: Rivals


class Scene(NamedTuple):
    listed: frozenset[str]
    first: Menu | None
    maps: Mapping[str, Menu]
    """By router."""


class Chooser:
    def __init__(self, model: Path | None, intercept: float, weights: Mapping[str, float]) -> None:
        self._profiler = Profiler(Embedder(model))
        self._intercept = intercept
        self._weights = np.array([weights[feature] for feature in FEATURES])
        self._readings: dict[Offer, Reading] = {}

    async def prepare(self, listing: Sequence[Listed], maps: Sequence[SkillMap]) -> Scene:
        listed = frozenset(entry.name for entry in listing)
        offers: dict[str | None, list[Offer]] = {None: [Offer(e.name, e.shown) for e in listing]}
        for found in maps:
            offers.setdefault(found.router, []).extend(
                Offer(target, route.goal)
                for route in found.routes
                for target in route.targets
                if target in listed and target != found.router
            )
        menus = {router: await self._menu(lines) for router, lines in offers.items() if lines}
        by_router = {router: menu for router, menu in menus.items() if router is not None}
        return Scene(listed, menus.get(None), by_router)

    def choose(self, scene: Scene, prompt: str, turns: int) -> tuple[tuple[str, ...], str]:
        """The skills loaded, in order, and a line that says why."""
        if scene.first is None:
            return (), "local proxy: no skill is listed"
        profile = self._profiler.profile(prompt)
        named = ["".join(groups) for groups in _ASKED_BY_NAME.findall(prompt)]
        ranked = {name: 1.0 for name in named if name in scene.listed}
        ranked = ranked or self._rank(scene.first, profile)
        account = [f"local proxy, loads at {_LOAD_AT}: {_describe(ranked)}"]
        loaded = [skill for skill, chance in ranked.items() if chance >= _LOAD_AT]
        latest = list(loaded)
        for _ in range(turns - 1):
            routers, latest = [skill for skill in latest if skill in scene.maps], []
            for router in routers:
                ranked = self._rank(scene.maps[router], profile)
                account.append(
                    f"map of {router}, best followed at {_FOLLOW_AT}: {_describe(ranked)}"
                )
                best = next(iter(ranked))
                if ranked[best] >= _FOLLOW_AT and best not in loaded:
                    loaded.append(best)
                    latest.append(best)
        return tuple(loaded), "; ".join(account)

    async def _menu(self, offers: Iterable[Offer]) -> Menu:
        distinct = sorted(set(offers))
        for offer in distinct:
            if offer not in self._readings:
                self._readings[offer] = read_offer(offer, self._profiler)
                await asyncio.sleep(0)  # a large catalog takes seconds: stay open to Ctrl-C
        rivals = Rivals([self._readings[offer] for offer in distinct])
        return Menu(tuple(offer.skill for offer in distinct), rivals)

    def _rank(self, menu: Menu, prompt: Profile) -> dict[str, float]:
        """Each skill's best chance, highest first: all that would load, and a few that lead."""
        logits = self._intercept + np.einsum("i,ij->j", self._weights, menu.rivals.features(prompt))
        ranked: dict[str, float] = {}
        for index in np.argsort(-logits, kind="stable"):
            chance = 1 / (1 + math.exp(-logits[index]))
            if chance < _LOAD_AT and len(ranked) >= _SHOWN_IN_TRACE:
                break
            ranked.setdefault(menu.skills[index], chance)
        return ranked


def _describe(ranked: Mapping[str, float]) -> str:
    return ", ".join(f"{skill} {chance:.2f}" for skill, chance in ranked.items())
