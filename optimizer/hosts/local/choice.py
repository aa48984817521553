"""Which skills the local host loads: from the listing and index lines, then through routers."""

import asyncio
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from optimizer.core.collection import Listed, SkillMap
from optimizer.hosts.local.embeddings import Embedder
from optimizer.hosts.local.features import FEATURES, OfferedText, OfferFeatures, Rivals, read_offer
from optimizer.hosts.local.text import Profile, Profiler

_LOAD_AT = 0.5
# An agent that has loaded a router is looking for a line to follow, and needs less persuading.
_FOLLOW_AT = 0.35
# A chance so near its line says more about this proxy than about a description.
_MARGIN = 0.1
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


class Menus(NamedTuple):
    listed: frozenset[str]
    first: Menu | None
    maps: Mapping[str, Menu]
    """By router."""


class Choice(NamedTuple):
    loaded: tuple[str, ...]
    unsure: tuple[str, ...]
    account: str
    """A line that says why."""


class Chooser:
    def __init__(self, model: Path | None, intercept: float, weights: Mapping[str, float]) -> None:
        self._profiler = Profiler(Embedder(model))
        self._intercept = intercept
        self._weights = np.array([weights[feature] for feature in FEATURES])
        self._readings: dict[OfferedText, OfferFeatures] = {}

    async def prepare(self, listing: Sequence[Listed], maps: Sequence[SkillMap]) -> Menus:
        listed = frozenset(entry.name for entry in listing)
        offers: dict[str | None, list[OfferedText]] = {
            None: [OfferedText(e.name, e.shown) for e in listing]
        }
        for found in maps:
            offers.setdefault(found.router, []).extend(
                OfferedText(target, route.goal)
                for route in found.routes
                for target in route.targets
                if target in listed and target != found.router
            )
        menus = {router: await self._menu(lines) for router, lines in offers.items() if lines}
        by_router = {router: menu for router, menu in menus.items() if router is not None}
        return Menus(listed, menus.get(None), by_router)

    def choose(self, prepared: Menus, prompt: str, turns: int) -> Choice:
        if prepared.first is None:
            return Choice((), (), "local proxy: no skill is listed")
        profile = self._profiler.profile(prompt)
        named = ["".join(groups) for groups in _ASKED_BY_NAME.findall(prompt)]
        ranked = {name: 1.0 for name in named if name in prepared.listed}
        first = ranked = ranked or self._rank(prepared.first, profile)
        account = [f"local proxy, loads at {_LOAD_AT}: {_describe(ranked)}"]
        loaded = [skill for skill, chance in ranked.items() if chance >= _LOAD_AT]
        unsure = {skill for skill, chance in ranked.items() if abs(chance - _LOAD_AT) < _MARGIN}
        latest = list(loaded)
        for _ in range(turns - 1):
            routers, latest = [skill for skill in latest if skill in prepared.maps], []
            for router in routers:
                ranked = self._rank(prepared.maps[router], profile)
                account.append(
                    f"map of {router}, best followed at {_FOLLOW_AT}: {_describe(ranked)}"
                )
                best = next(iter(ranked))
                unsure |= _close_calls(ranked)
                if router in unsure:
                    unsure.add(best)
                if ranked[best] >= _FOLLOW_AT and best not in loaded:
                    loaded.append(best)
                    latest.append(best)
        sure = {skill for skill, chance in first.items() if chance >= _LOAD_AT + _MARGIN}
        return Choice(tuple(loaded), tuple(sorted(unsure - sure)), "; ".join(account))

    async def _menu(self, offers: Iterable[OfferedText]) -> Menu:
        distinct = sorted(set(offers))
        for offer in distinct:
            if offer not in self._readings:
                self._readings[offer] = read_offer(offer, self._profiler)
                await asyncio.sleep(0)  # a large catalog takes seconds: stay open to Ctrl-C
        rivals = Rivals([self._readings[offer] for offer in distinct])
        return Menu(tuple(offer.skill for offer in distinct), rivals)

    def _rank(self, menu: Menu, prompt: Profile) -> dict[str, float]:
        """Each skill's best chance, highest first: all that might load, and a few that lead."""
        logits = self._intercept + np.einsum("i,ij->j", self._weights, menu.rivals.features(prompt))
        ranked: dict[str, float] = {}
        for index in np.argsort(-logits, kind="stable"):
            chance = 1 / (1 + math.exp(-logits[index]))
            if chance <= _LOAD_AT - _MARGIN and len(ranked) >= _SHOWN_IN_TRACE:
                break
            ranked.setdefault(menu.skills[index], chance)
        return ranked


def _close_calls(ranked: Mapping[str, float]) -> set[str]:
    """The lines of a map that only just are, or only just are not, the one that is followed."""
    best = max(ranked.values())
    near = {skill for skill, chance in ranked.items() if chance > max(best, _FOLLOW_AT) - _MARGIN}
    return near if len(near) > 1 or best < _FOLLOW_AT + _MARGIN else set()


def _describe(ranked: Mapping[str, float]) -> str:
    return ", ".join(f"{skill} {chance:.2f}" for skill, chance in ranked.items())
