"""Logs on stderr, without secrets: one JSON object a line, or for a person only the warnings."""

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime

from optimizer.core.redact import redact

_logger = logging.getLogger("optimizer.jobs")


def log(event: str, level: int = logging.INFO, *, exc_info: bool = False, **fields: object) -> None:
    _logger.log(level, event, exc_info=exc_info, extra={"fields": fields})


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    # On the root, so that libraries' warnings are JSON too. DBOS adds its own if it finds none.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("dbos").addHandler(logging.NullHandler())
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)


def log_warnings_to(warn: Callable[[str], None]) -> None:
    """The other events are in the account of each turn."""
    _logger.handlers, _logger.propagate = [_Warnings(warn)], False


class _Warnings(logging.Handler):
    def __init__(self, warn: Callable[[str], None]) -> None:
        super().__init__()
        self._warn = warn

    def emit(self, record: logging.LogRecord) -> None:
        fields = vars(record)["fields"]
        if record.exc_info:
            self._warn(redact(logging.Formatter().formatException(record.exc_info)))
        elif record.msg in ("warning", "hook_failed"):
            self._warn(redact(f"{fields['job']}: {fields['message']}"))


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
        }
        if record.name == _logger.name:
            line |= {"event": record.msg, **vars(record)["fields"]}
        else:
            line |= {"event": "library", "library": record.name, "message": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps({key: _safe(value) for key, value in line.items() if value is not None})


def _safe(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_safe(item) for item in value]
    return value if isinstance(value, int | float) else redact(str(value))
