"""Read users' files within the limits. Every failure is an InputError that names the file."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_FILE_BYTES, MAX_NESTING, MAX_YAML_NODES
from optimizer.core.paths import shown

_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SCALAR_TAGS = ("str", "bool", "int", "float", "timestamp", "value")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{shown(path)}: there is no such file. Check the path.") from None
    except OSError as error:
        raise InputError(
            f"{shown(path)}: cannot be read ({error.strerror}). Name a file that you may read."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(
            f"{shown(path)}: larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB for one "
            "file. Shorten or split it."
        )
    return data


class Decoded(NamedTuple):
    text: str
    guess: str | None
    """The encoding, unless it is one that the bytes prove."""


def read_text(path: Path) -> str:
    """The file's text, with its line ends and without its byte-order mark."""
    return read_decoded(path).text


def read_decoded(path: Path) -> Decoded:
    import chardet

    data = read_bytes(path)
    eras = chardet.EncodingEra
    encoding = chardet.detect(
        data,
        max_bytes=MAX_FILE_BYTES,
        encoding_era=eras.MODERN_WEB | eras.LEGACY_MAC,
        prefer_superset=True,
    )["encoding"]
    if encoding is None:
        raise InputError(
            f"{shown(path)}: binary, or full of control characters. Save it as UTF-8 text."
        )
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        raise InputError(
            f"{shown(path)}: not text in a known encoding. Save it as UTF-8."
        ) from None
    certain = text.isascii() or encoding.lower().startswith("utf")
    return Decoded(text, None if certain else encoding)


def load_json(text: str, path: Path | str, first_line: int = 1) -> object:
    """Strict JSON. A repeated key is refused, since one of its values would be lost."""

    def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key, value in pairs:
            if key in mapping:
                raise InputError(f"{path}: one object has the key {key!r} twice. Keep one.")
            mapping[key] = value
        return mapping

    try:
        data = json.loads(text, object_pairs_hook=unique, strict=False)
    except json.JSONDecodeError as error:
        line = first_line - 1 + error.lineno
        raise InputError(
            f"{path}:{line}: not valid JSON at column {error.colno} ({error.msg}). "
            "Look there for a comma, bracket or quotation mark that is missing or out of place."
        ) from None
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError:
        raise InputError(f"{path}: a number has too many digits. Put it in quotes.") from None

    level = [data]
    for _ in range(MAX_NESTING + 1):
        nests = [item for item in level if isinstance(item, dict | list)]
        if not nests:
            return data
        level = [
            item for nest in nests for item in (nest.values() if isinstance(nest, dict) else nest)
        ]
    raise _too_deep(path)


def load_yaml(
    text: str, path: Path | str, scalar: Callable[[str, int], object] | None = None
) -> object:
    """Safe YAML, with no repeated key. Several documents come as a list.

    `scalar` replaces YAML's guess at types: it is given each value but null, as written,
    with its line.
    """
    check_yaml_size(text, path)

    class Loader(_LOADER):  # type: ignore[misc]
        def compose(self) -> Any:
            documents = []
            while self.check_node():
                _refuse_repeated_keys(root := self.get_node(), path)
                if (document := self.construct_document(root)) is not None:
                    documents.append(document)
            return documents if len(documents) > 1 else next(iter(documents), None)

    if scalar:
        for tag in _SCALAR_TAGS:
            Loader.add_constructor(
                f"tag:yaml.org,2002:{tag}",
                lambda loader, node: scalar(
                    loader.construct_scalar(node), node.start_mark.line + 1
                ),
            )
    try:
        return Loader(text).compose()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, [error.context, error.problem]))
        if re.search(r"(?m)^ *\xa0|[:-]\xa0", text):
            cause += "; a no-break space stands where a plain one belongs"
        raise InputError(
            f"{path}:{line}: not valid YAML ({cause}). Indent with spaces, and put quotes "
            "around text that holds a colon or starts with a symbol."
        ) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML lets built-in errors through for values such as 2026-13-45 and `!!bool maybe`.
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: not valid YAML ({cause}). Correct that value.") from None


def check_yaml_size(text: str, path: Path | str) -> None:
    """Refuse YAML too deep or too large, aliases expanded. Bad syntax is left to the parser."""
    nodes = 0
    anchors: dict[str, tuple[int, int]] = {}  # its nodes and its height
    nests: list[tuple[str | None, int]] = []  # anchor, and nodes before it
    heights = [0]
    try:
        for event in yaml.parse(text, Loader=_LOADER):
            height = 0
            if isinstance(event, yaml.CollectionStartEvent):
                nests.append((event.anchor, nodes))
                heights.append(0)
                nodes += 1
                if event.anchor:  # an alias inside its own anchor never ends
                    anchors[event.anchor] = (MAX_YAML_NODES, 0)
            elif isinstance(event, yaml.CollectionEndEvent):
                (anchor, before), height = nests.pop(), heights.pop() + 1
                if anchor:
                    anchors[anchor] = (nodes - before, height)
            elif isinstance(event, yaml.AliasEvent):
                size, height = anchors.get(event.anchor or "", (1, 0))
                nodes += size
            elif isinstance(event, yaml.ScalarEvent):
                nodes += 1
            heights[-1] = max(heights[-1], height)
            if len(nests) + height > MAX_NESTING:
                raise _too_deep(path)
            if nodes > MAX_YAML_NODES:
                raise InputError(
                    f"{path}: past the limit of {MAX_YAML_NODES:,} YAML values, with aliases "
                    "expanded. Shorten it, or use fewer aliases."
                )
    except (yaml.YAMLError, UnicodeError) as error:
        if "maximum nesting depth" in str(error):  # libyaml looks ahead, and so gets there first
            raise _too_deep(path) from None


def _refuse_repeated_keys(node: yaml.Node | None, path: Path | str) -> None:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_repeated_keys(item, path)
    elif isinstance(node, yaml.MappingNode):
        seen: set[str] = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise InputError(
                        f"{path}:{key.start_mark.line + 1}: the key {key.value!r} is given "
                        "twice, so one value would be lost. Keep one."
                    )
                seen.add(key.value)
            _refuse_repeated_keys(value, path)


def _too_deep(path: Path | str) -> InputError:
    return InputError(f"{path}: nested past the limit of {MAX_NESTING} levels. Flatten it.")
