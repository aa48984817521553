"""Keep secrets out of logs, traces and reports."""

import os
import re
from collections.abc import Iterable, Mapping

MASK = "[redacted]"

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|AUTH|HEADERS", re.I)
_SHORTEST_SECRET = 8  # shorter values are switches and counts, and would mask ordinary words
_SECRET_SHAPES = re.compile(
    r"""
      (?<=://)[^/\s"']+(?=@)
    | \b(?:sk-[\w-]{16,}|AIza[\w-]{30,}|(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{20,})
    | \beyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]*
    | (?<=Bearer\ )[\w.~+/=-]{16,}
    | (?:(?<=password=)|(?<=token=)|(?<=api[-_]key=)|(?<=-token\ )|(?<=-api-key\ ))[^\s&"'\\]+
    """,
    re.VERBOSE,
)
# As a command line sets one. Capitals, or `key=len` in quoted code would count.
_SET_SECRET = re.compile(
    r"""
    (?: (?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|AUTH)=
      | -(?:key|token|secret|password|auth)[=\ ] )
    (?: \\?["'](?P<quoted>[^$"'\\\n][^"'\\\n]*)(?=\\?["']) | (?P<bare>[^-$\s"'\\][^\s"'\\]*) )
    """,
    re.VERBOSE,
)


def redact(text: str, environment: Mapping[str, str] | None = None) -> str:
    """Mask the values of secret-looking variables, and anything shaped like a credential."""
    text = mask_variables(text, environment)
    return _SECRET_SHAPES.sub(MASK, mask_values(text, secrets_set_in(text)))


def secrets_set_in(line: str) -> set[str]:
    """The values in `API_KEY=value` and `--password value`."""
    return {found["quoted"] or found["bare"] for found in _SET_SECRET.finditer(line)}


def mask_variables(text: str, environment: Mapping[str, str] | None = None) -> str:
    """Mask only the real secrets, for text whose made-up credentials must stay as they are."""
    variables = os.environ if environment is None else environment
    return mask_values(text, {variables[name] for name in variables if _SECRET_NAME.search(name)})


def mask_values(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, MASK)
    return text
