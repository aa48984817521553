"""Mask the secrets that people paste into prompts, which no variable of ours holds."""

import re

from optimizer.core.redact import MASK, redact

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z)", re.S)
_NAMED = re.compile(
    r"""
    (?P<name> (?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|access|secret|private)[-_ ]?key)
      \b["']?\ *(?:(?P<assigned>[:=])|\ is\b:?|\ )\ * )
    (?P<value> "[^"\n]+" | '[^'\n]+' | [^\s"',;]*[^\s"',;.?!)] )
    """,
    re.VERBOSE | re.I,
)
_LOGIN = re.compile(r"(?<=\s)(-u |--user[ =]|Basic )[\"']?(?:\w[^\s:]{0,99}:\S+|[\w+/]{12,}=*)")
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{16,}")
_FEWEST_DIGIT_RUNS = 2


def mask_prompt(text: str) -> str:
    text = _PRIVATE_KEY.sub(MASK, text)
    text = _NAMED.sub(_mask_named, redact(text))
    text = _LOGIN.sub(rf"\1{MASK}", text)
    # A cut emoji leaves half of a surrogate pair, which no file can hold.
    return re.sub(r"[\w+/=-]{16,}", _mask_random, text).encode(errors="replace").decode()


def _mask_named(found: re.Match[str]) -> str:
    """Phrases such as "the token is expired" and "password reset" name no secret."""
    value = found["value"]
    is_a_word = value.replace("-", "").isalpha() and value[1:].islower()
    if not found["assigned"] and (is_a_word or len(value) < 6):
        return found[0]
    return found["name"] + MASK


def _mask_random(found: re.Match[str]) -> str:
    """Keys and hashes mix digits in among their letters, as names and paths do not."""
    for word in _LONG_WORD.findall(found[0]):
        digit_runs = len(re.findall(r"\d+", word))
        capital_runs = len(re.findall(r"[a-z][A-Z]", word))
        if digit_runs > _FEWEST_DIGIT_RUNS or (len(word) >= 24 and digit_runs) or capital_runs > 5:
            return MASK
    return found[0]
