"""The sentences of a description, and which of them say when to use the skill and when not."""

import re

from optimizer.core.text import one_line

_BOUNDARY = re.compile(
    r"""
      (?: (?<=[.!?]) | (?<=[.!?]["'”)*]) | (?<=[.!?]\*\*) )
      (?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\bincl\.)(?<!\.\.\.)(?<!\b\d\.)
      \s+(?=[^a-z\s])
    | (?<=\b\d\.)(?<!\s\d\.)\s+(?=[A-Z])
    | (?<=\s\d\.)\s+(?=Use\b|Do\ |Not?\b|Covers\b|Trigger)
    | (?<=[。！？])\s*
    | \n\s*\n\s*
    | \n(?=[A-Z][A-Z' ]+:)
    """,
    re.VERBOSE,
)
_ASIDE = re.compile(
    r"""`[^`]*`|"[^"]*"|“[^“”]*”|\([^()]*\)|(?<!\w)'(?:[^']|(?<=\w)'(?=\w))*'(?!\w)"""
)
_SKILL_NAME = r"(?:the\s)?[`*/]*(?:\w+(?:[-:]\w+)+|\w+`|[\w -]{1,40}\sskills?\b)"
_EXCLUSION = re.compile(
    rf"""
      \b(?:do\ not|don['’]t|never|should\ not|must\ not|not\ to)\ (?:be\ )?
        (?:use|(?:auto-)?trigger|load|invoke|activate|fire|apply)
    | (?: ^\W* | (?<=[;—–]) \s* | (?<=\s-)-?\s )
      (?: not\b(?!\ (?:just|only)) | does\ not\b | doesn['’]t\b | exclud(?:e|es|ing)\b
        | (?:skip|avoid)(?:\ it|\ this(?:\ skill)?)?(?:\ (?:for|when|if)\b|:)
        | distinct\ from\b | out\ of\ scope\b | never\ for\b )
    | \b(?:but\ )?not\ (?:for|when|intended|meant|suitable)\b
    | ^(?:for|to)\ (?!use\b).{{3,300}}?(?:→|->|\b(?:use|see|prefer)\ {_SKILL_NAME})
    | ^(?:use|see|prefer)\ {_SKILL_NAME}.{{0,200}}\binstead\b
    | \bне\ (?:используй|применя|для\b) | \bnicht\ (?:für|verwenden) | \bno\ (?:usar|uses)\b
    | \bne\ pas\ utiliser | \bnão\ (?:use|usar)\b
    | 不要用于 | 不适用 | 不適用 | 不用于
    | ^.{{0,200}}(?:使わない|使用しない|(?:사용|트리거)하지\ (?:않|마))
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TRIGGER = re.compile(
    r"""
      \b(?:use[ds]?|invoked?|activates?|load|apply|applies|run)\b
        (?:\ (?:this|it|the|skill|agent|only|also|proactively|first|immediately|even))*
        \ (?:when|whenever|if|for|on|after|before|during|any\ ?time)\b
    | ^\W*(?:also\ |always\ )?(?:use|triggers?|triggered|activates?|invoke|when|load\ (?:this|it))\b
    | \btriggers?(?:\ (?:on|when|if|for|include|phrases|words)\b|:)
    | \b(?:используй|применяй|verwende|nutze|utilise[rz]|usar|úsal[ao]|use\ quando)
    | 触发 | 觸發 | 适用于 | 適用於 | [时時]，?(?:请|請)?使用 | 当用户 | 當使用者
    | (?:とき|場合|時)に(?:使|起動) | トリガー | 트리거 | 때\ 사용
    """,
    re.VERBOSE | re.IGNORECASE,
)


def split_sentences(text: str) -> list[str]:
    """Each sentence on one line. A full stop within quotes or brackets ends none."""
    sentences, start = [], 0
    for boundary in _BOUNDARY.finditer(mask_asides(text)):
        sentences.append(text[start : boundary.start()])
        start = boundary.end()
    sentences.append(text[start:])
    return [one_line(sentence) for sentence in sentences if sentence.strip()]


def mask_asides(text: str) -> str:
    """The same length of text, with what is quoted, bracketed or code blanked out."""

    def blank(aside: re.Match[str]) -> str:
        inner = aside[0][1:-1]
        last = inner[-1] if inner.endswith((".", "!", "?")) else "_"
        return aside[0][0] + last.rjust(len(inner), "_")[: len(inner)] + aside[0][-1]

    return _ASIDE.sub(blank, text)


def exclusion_start(sentence: str) -> int | None:
    """Where the sentence turns to what the skill is not for."""
    found = _EXCLUSION.search(mask_asides(sentence)) or _EXCLUSION.match(sentence)
    return found.start() if found else None


def is_exclusion(sentence: str) -> bool:
    return exclusion_start(sentence) is not None


def is_trigger(sentence: str) -> bool:
    """Whether it says when to use the skill."""
    return _TRIGGER.search(sentence[: exclusion_start(sentence)]) is not None


def claims_and_exclusions(text: str) -> tuple[str, str]:
    """What a description asks for, and what it turns away."""
    claims, exclusions = [], []
    for sentence in split_sentences(text):
        start = exclusion_start(sentence)
        claims.append(sentence[:start].strip())
        if start is not None:
            exclusions.append(sentence[start:].strip())
    return " ".join(filter(None, claims)), " ".join(exclusions)
