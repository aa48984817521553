"""Keep secrets out of logs, traces and reports."""

import base64
import html
import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

from optimizer.core.limits import MAX_TRACE_CHARS
from optimizer.core.secrets import SHORTEST_SECRET, Secrets, inherited_secrets

MASK = "[redacted]"

_LONGEST_SECRET = 8_000
_KEYS = r"""
    (?: \b | (?<=\\[nrt]) )  # in JSON, a line's first word follows a letter
    (?: sk-[\w-]{16,} | AIza[\w-]{30,} | (?:AKIA|ASIA)[A-Z0-9]{16} | gh[pousr]_\w{20,}
      | github_pat_\w{20,} | glpat-[\w-]{20,} | xox[abprs]-[\w-]{20,}
      | eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]* )
"""
KEY_SHAPES = re.compile(_KEYS, re.VERBOSE)
"""Keys that their issuers made recognisable."""
_SECRET_SHAPES = re.compile(
    rf"""
      (?<=://)[^/\s"']+(?=@)
    | {_KEYS}
    | (?<=Bearer\ )[\w.~+/=-]{{16,}}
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
    """For our own messages: mask credentials, and anything shaped like one."""
    text = mask_variables(text, environment)
    return _SECRET_SHAPES.sub(MASK, mask_values(text, secrets_set_in(text)))


def mask_output(text: str, *, sent: str = "", given: Secrets | None = None) -> str:
    """For what another program printed: cut it to size, and mask all that it inherited.

    `given` is what it was given besides. What we `sent` it may be repeated.
    """
    half = MAX_TRACE_CHARS // 2
    if len(text) > MAX_TRACE_CHARS + 2 * _LONGEST_SECRET:
        # A secret that the cut has split lies within the margin, which is dropped after masking.
        head = _mask_all(text[: half + _LONGEST_SECRET], sent, given)[:-_LONGEST_SECRET]
        tail = _mask_all(text[-half - _LONGEST_SECRET :], sent, given)[_LONGEST_SECRET:]
    else:
        head = tail = _mask_all(text, sent, given)
        if len(head) <= MAX_TRACE_CHARS:
            return head
    return f"{head[:half]}\n[the middle is left out]\n{tail[-half:]}"


def holds_credential(text: str, secrets: Secrets, *, sent: str) -> bool:
    return any(form in text for form in _forms_of(secrets.unsent(secrets.credentials, sent)))


def secrets_set_in(line: str) -> set[str]:
    """The values in `API_KEY=value` and `--password value`."""
    return {found["quoted"] or found["bare"] for found in _SET_SECRET.finditer(line)}


def mask_variables(text: str, environment: Mapping[str, str] | None = None) -> str:
    """Mask only the real credentials, for text whose made-up ones must stay as they are."""
    secrets = inherited_secrets(environment)
    return mask_values(mask_named(text, secrets), secrets.credentials)


def mask_named(text: str, secrets: Secrets, *, sent: str = "") -> str:
    """Mask the values that stand beside their variables' names, as in a dump of the environment."""
    for name, value in secrets.named:
        if name in text and not (pair := _pair(name, value)).search(sent):
            text = pair.sub(rf"\1{MASK}", text)
    return text


def mask_values(text: str, secrets: Iterable[str]) -> str:
    for form in _forms_of(frozenset(secrets)):
        text = text.replace(form, MASK)
    return text


def _mask_all(text: str, sent: str, given: Secrets | None) -> str:
    values: set[str] = set()
    for secrets in filter(None, (inherited_secrets(), given)):
        values |= secrets.credentials | secrets.unsent(secrets.private, sent)
    return redact(mask_values(text, values))


@lru_cache(maxsize=256)
def _pair(name: str, value: str) -> re.Pattern[str]:
    forms = sorted({value, *_forms_of(frozenset([value]))}, key=len, reverse=True)
    word = rf"(?:\b|(?<=\\[nrt])){re.escape(name)}"
    return re.compile(rf"({word}\W{{1,8}})(?:{'|'.join(map(re.escape, forms))})(?!\w)")


@lru_cache(maxsize=64)
def _forms_of(secrets: frozenset[str]) -> tuple[str, ...]:
    """Each secret as it may be written, longest first."""
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    forms = set()
    for value in secrets | lines:
        if len(value) >= SHORTEST_SECRET:
            once = _escapes_of(value)
            # A trace often holds JSON within JSON.
            forms |= once | {json.dumps(form, ensure_ascii=False)[1:-1] for form in once}
    return tuple(sorted(forms, key=lambda form: (-len(form), form)))


def _escapes_of(value: str) -> set[str]:
    data, in_json = value.encode(errors="replace"), json.dumps(value)[1:-1]
    return {
        *(value, repr(value)[1:-1], repr(data)[2:-1], html.escape(value)),
        *(in_json, in_json.replace("/", "\\/"), json.dumps(value, ensure_ascii=False)[1:-1]),
        *(quote(data), quote(data, safe=""), quote_plus(data)),
        *(value.replace("'", "'\\''"), re.sub(r'(["$`\\])', r"\\\1", value)),
        base64.b64encode(data).decode().rstrip("="),
    }
