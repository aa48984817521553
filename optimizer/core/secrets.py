"""Which values must not be stored or shown. A value is private unless known to be harmless."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

SHORTEST_SECRET = 8  # shorter values are switches and counts, and would mask ordinary words
_LONGEST_WORD = 19

_SECRET_NAME = re.compile(
    r"KEY(?!WORD|BOARD|MAP)|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH(?!OR(_|$))|HEADERS"
    r"|WEBHOOK|COOKIE|(^|_)(PASS|PAT|PW|DSN)(_|$)|_PWD",
    re.IGNORECASE,
)
_HARMLESS_NAME = re.compile(
    r"""
      _ | (OLD)?PWD | USER(NAME)? | LOGNAME | HOSTNAME | LANG(UAGE)? | LC_\w+ | (COLOR)?TERM\w* | TZ
    | PYTHON\w+ | PYTEST_\w+ | XDG_\w+ | RUNNER_\w+ | GIT_(AUTHOR|COMMITTER)_\w+ | LS_COLORS
    | GITHUB_(ACTIONS?|ACTOR|EVENT_NAME|JOB|REPOSITORY\w*|RUN_\w+|(API|SERVER)_URL|WORKFLOW)
    | (\w+_)? ( MODEL | SKILLS? | REGION | VERSION | BRANCH | REF(_NAME)? | SHA | EDITOR | PAGER )
    | (\w+_)? ( COMMIT | BASELINE ) | BASE
    """,
    re.VERBOSE | re.IGNORECASE,
)
_HARMLESS_VALUES = frozenset(
    ("anything", "development", "disabled", "localhost", "placeholder", "production", "127.0.0.1")
)
_PIECE = re.compile(r"""[^\s"'`:=@&?,;/\\(){}\[\]<>|]+""")


@dataclass(frozen=True)
class Secrets:
    credentials: frozenset[str] = frozenset()
    """Named or shaped like one. Any text is cleared of these."""
    private: frozenset[str] = frozenset()
    """Not known to be harmless. What a program prints is cleared of these too."""
    named: frozenset[tuple[str, str]] = frozenset()
    """Names and values, of short credentials and private values. Any text is cleared of a pair."""
    certain: frozenset[str] = frozenset()
    """The credentials that are both named and shaped like one."""

    def unsent(self, values: frozenset[str], sent: str) -> frozenset[str]:
        """What we `sent` a program it may repeat, as when a variable holds a skill's name."""
        return frozenset(value for value in values if value in self.certain or value not in sent)


def inherited_secrets(environment: Mapping[str, str] | None = None) -> Secrets:
    return _secrets_among(tuple((os.environ if environment is None else environment).items()))


def looks_like_a_token(value: str) -> bool:
    """Whether it could be a key, as opposed to a word, a phrase, a number or some JSON."""
    if len(value) < SHORTEST_SECRET or value[0] in "[{" or re.search(r"\s", value):
        return False
    has_letter, has_digit = re.search(r"[A-Za-z]", value), re.search(r"\d", value)
    return len(value) > _LONGEST_WORD or bool(has_letter and has_digit)


def pieces_of(values: Iterable[str]) -> set[str]:
    """What a program may take out of a header, a URL or some JSON, and print by itself."""
    found = (piece for value in values for piece in _PIECE.findall(value))
    return {piece for piece in found if len(piece) >= SHORTEST_SECRET}


@lru_cache(maxsize=16)
def _secrets_among(variables: tuple[tuple[str, str], ...]) -> Secrets:
    credentials, private, certain = set[str](), set[str](), set[str]()
    named = set[tuple[str, str]]()
    for name, whole in variables:
        value = whole.strip()
        if not value or value in _HARMLESS_VALUES:
            continue
        if _SECRET_NAME.search(name):
            if len(value) < SHORTEST_SECRET:
                named.add((name, value))
            else:
                credentials.add(value)
                if looks_like_a_token(value):
                    certain.add(value)
        elif len(value) >= SHORTEST_SECRET and not _is_harmless(name, value):
            (credentials if looks_like_a_token(value) else private).add(value)
            named.add((name, value))
    # A piece with a dot is a server's name, or a file's.
    tokens = {piece for piece in pieces_of(credentials) if "." not in piece}
    credentials |= set(filter(looks_like_a_token, tokens))
    private |= set(filter(looks_like_a_token, pieces_of(private)))
    return Secrets(frozenset(credentials), frozenset(private), frozenset(named), frozenset(certain))


def _is_harmless(name: str, value: str) -> bool:
    return bool(_HARMLESS_NAME.fullmatch(name)) or any(map(_is_path, value.split(os.pathsep)))


def _is_path(value: str) -> bool:
    """It names a file or a folder, or one yet to be made in a folder below the root."""
    if value.startswith("//") or len(value) < 2:  # the rest of a URL
        return False
    path = Path(value)
    return exists(path) or (path.parent.name != "" and exists(path.parent))


def exists(path: Path) -> bool:
    """False also for text that is too long, or too odd, to be a path."""
    return os.path.exists(path)  # noqa: PTH110
