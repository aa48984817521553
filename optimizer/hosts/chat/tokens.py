"""How many tokens a text is, without the vendor's tokenizer."""

import string
from typing import NamedTuple

_WORDY = (string.ascii_letters + " ").encode()
_LIKELY_BYTES_A_TOKEN = 3.6
_LEAST_LETTERS_A_TOKEN = 2


class Tokens(NamedTuple):
    likely: int
    most: int


def tokens_in(text: str) -> Tokens:
    """No token is shorter than a byte, and letters run together into longer ones."""
    data = text.encode(errors="replace")
    others = len(data.translate(None, _WORDY))
    letters = len(data) - others
    return Tokens(
        likely=round(len(data) / _LIKELY_BYTES_A_TOKEN),
        most=others + letters // _LEAST_LETTERS_A_TOKEN + 1,
    )
