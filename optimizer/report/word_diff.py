"""Which words an edit removes and adds."""

import re
from difflib import SequenceMatcher
from typing import Literal

Piece = tuple[Literal["same", "removed", "added"], str]

# Chinese and Japanese have no spaces, so each of their characters stands as a word.
_WORD = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]\s*|[^\W\u3040-\u30ff\u3400-\u9fff]+\s*|.\s*", re.S
)
_MOST_WORDS = 1_200  # matching is quadratic; a description has about 200
_FEWEST_WORDS, _FEWEST_LETTERS = 3, 5  # that are shown as kept between two changes


def word_diff(before: str, after: str) -> list[Piece]:
    """`same` and `removed` pieces spell `before`; `same` and `added` pieces spell `after`."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    if len(old) + len(new) > _MOST_WORDS:
        return [("removed", before), ("added", after)]
    matcher = SequenceMatcher(None, _bare(old), _bare(new), autojunk=False)
    pieces: list[Piece] = []
    done_old = done_new = 0
    for at_old, at_new, size in matcher.get_matching_blocks():
        at_edge = at_old == at_new == 0 or (at_old + size, at_new + size) == (len(old), len(new))
        # A stray "the" or comma between two changes makes a diff harder to read.
        letters = len("".join(_bare(old[at_old : at_old + size])))
        if size < _FEWEST_WORDS and letters < _FEWEST_LETTERS and not at_edge:
            continue
        pieces.append(("removed", "".join(old[done_old:at_old])))
        pieces.append(("added", "".join(new[done_new:at_new])))
        done_old, done_new = at_old + size, at_new + size
        pieces += _kept(old[at_old:done_old], new[at_new:done_new])
    return [piece for piece in pieces if piece[1]]


def _bare(words: list[str]) -> list[str]:
    return [word.rstrip() for word in words]


def _kept(old: list[str], new: list[str]) -> list[Piece]:
    """Equal words, of which the space that follows may still differ."""
    pieces: list[Piece] = []
    same = ""
    for was, now in zip(old, new, strict=True):
        if was == now:
            same += was
        else:
            word = was.rstrip()
            pieces += [("same", same + word), ("removed", was[len(word) :])]
            pieces.append(("added", now[len(word) :]))
            same = ""
    return [*pieces, ("same", same)]
