"""Take the wrapping off a model's reply. The text inside is never changed."""

import re

import yaml

_LONGEST_REPLY = 50_000  # far over any budget, so not worth searching
_NOUN = r"(?:description|text|goal|line|version|rewrite|answer)"
_KINDS = r"(?:(?:new|revised|rewritten|improved|updated|final|shortened|skill)[ _-])*"

_THINKING = re.compile(r"\A.*</(?:think|thinking|reasoning)>", re.DOTALL)
_FIELD_MARK = re.compile(r"\[\[ ## \w+ ## \]\]")
_FENCE = re.compile(r"^(```|~~~)[\w-]*[ \t]*\n(.*?)\n?\1[ \t]*$", re.DOTALL | re.MULTILINE)
_TAG = re.compile(rf"<({_KINDS}(?:{_NOUN}|output|result))\b[^<>]*>(.*?)</\1>", re.S | re.I)
# Only when it is the whole reply: amid other text, this is an echo of the prompt.
_CURRENT = re.compile(r"<current\b[^<>]*>(.*)</current>", re.DOTALL)
_OPENER = r"(?:sure|certainly|of course|okay|ok|absolutely|got it)(?:[,!.]|\Z)"
_PREAMBLE = re.compile(
    rf"""\A(?:
        {_OPENER}[ \t]*\n
      | (?:{_OPENER}\s*)?
        (?:here(?:'s|’s|\ (?:it\ )?is|\ are|\ you\ go)|below\ is
          |i(?:'ve|’ve|\ have)?\ (?:rewr|revis|updat))
        [^:\n]{{0,200}}(?::|\n)
      | [^\n]{{0,200}}\b(?:new|revised|rewritten|improved|updated|following)\ (?:skill\ )?{_NOUN}
        [^:\n]{{0,40}}:[ \t]*\n
      | \#+\ *{_KINDS}{_NOUN}:?[ \t]*\n
      | \**{_KINDS}{_NOUN}(?:\ \([^()\n]*\))?(?:\*\*:|:\**)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_AFTERWORD = re.compile(
    rf"""\n\s*\n(?:-{{3,}}\s*\n\s*)?[*_(\#\ ]*(?:
        (?:this|the)\ {_KINDS}(?:description|text|version|rewrite|revision|wording)\b
      | (?:key\ )?(?:changes|improvements)(?:\ made)?\**: | (?:rationale|explanation|reasoning)\**:
      | why\ this | what\ changed | let\ me\ know | hope\ th | would\ you\ like
      | i(?:'ve|’ve|\ have)?\ (?:kept|added|removed|made|moved|put|shortened|rewr|focus)
      | (?:character\ count|length)\**:
    ).*
    | \s*[(\[](?:about\ |~)?[\d,]+\ char(?:acter)?s[)\]]\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_KEYED = re.compile(r'\A(?:\{|---\n|name:|description: *(?:[>|][+-]?\n|"))')
_KEY = re.compile(_KINDS + _NOUN)
_PAIRS = ('""', "''", "“”", "‘’", "``", "«»", "「」")


def unwrap(reply: str) -> str:
    """Without thinking, tags, fences, labels, quotes, and the remarks before and after."""
    text = _FIELD_MARK.sub("", _THINKING.sub("", reply.replace("\r\n", "\n"))).strip()
    while len(text) <= _LONGEST_REPLY and (inner := _peel(text).strip()) != text:
        text = inner
    return text


def _peel(text: str) -> str:
    if len(tagged := _TAG.findall(text)) == 1:
        return str(tagged[0][1])
    if whole := _CURRENT.fullmatch(text):
        return whole[1]
    if len(fenced := _FENCE.findall(text)) == 1 and _introduces(text[: text.index(fenced[0][0])]):
        return str(fenced[0][1])
    if _KEYED.match(text) and (value := _keyed_value(text)):
        return value
    for remark in (_PREAMBLE, _AFTERWORD):
        if found := remark.search(text):
            return text[: found.start()] + text[found.end() :]
    if all(line.startswith(">") for line in text.splitlines()):
        return "\n".join(line[1:] for line in text.splitlines())
    return _unquoted(text)


def _introduces(before: str) -> bool:
    """Whether what precedes a fence leads up to it, rather than being the text itself."""
    return not before.strip() or bool(_PREAMBLE.match(before))


def _keyed_value(text: str) -> str | None:
    """The description in a reply that is frontmatter, YAML or JSON."""
    try:
        # The base loader reads every value as text.
        document = next(yaml.load_all(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        return None
    pairs = document.items() if isinstance(document, dict) else ()
    return next((v for key, v in pairs if _KEY.fullmatch(key) and isinstance(v, str)), None)


def _unquoted(text: str) -> str:
    if text.startswith("**") and text.endswith("**") and text.count("**") == 2:
        return text[2:-2]
    for pair in _PAIRS:
        opening, closing = pair[0], pair[1]
        if len(text) > 1 and text[0] == opening and text[-1] == closing:
            inner = text[1:-1]
            # In `"PDF" or "scan"`, the first mark closes before another opens.
            first = re.search(rf"(?<![^\s(\\]){opening}(?=\S)|({closing})(?!\w)", inner)
            if not (first and first[1]):
                return inner.replace('\\"', '"')
    return text
