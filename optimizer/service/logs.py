"""One JSON object a line, on stderr, without secrets."""

import json
import logging
from datetime import UTC, datetime

from optimizer.redact import redact

_logger = logging.getLogger("optimizer.service")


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
