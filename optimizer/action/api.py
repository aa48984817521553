"""GitHub's REST API, for one repository."""

import json
from collections.abc import Iterator
from http.client import HTTPException
from itertools import count
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from optimizer.action.runner import CiRunner
from optimizer.core.errors import OptimizerError
from optimizer.report.text import visible_line

BOT = "github-actions[bot]"
"""The author of all that the workflow's own token writes."""

_PAGE_SIZE = 100
_SECONDS = 30


class ApiError(OptimizerError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, runner: CiRunner) -> None:
        self._url, self._token = f"{runner.api_url}/repos/{runner.repository}", runner.token

    def call(self, method: str, path: str, **fields: object) -> Any:
        # A POST that seemed to fail may have worked, and a second would make a duplicate.
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(1 if method == "POST" else 3),
            wait=wait_exponential(),
            reraise=True,
        )
        return retrying(self._send, method, path, fields)

    def every(self, path: str, **filters: str) -> Iterator[Any]:
        for number in count(1):
            query = urlencode({**filters, "per_page": _PAGE_SIZE, "page": number})
            items = self.call("GET", f"{path}?{query}")
            yield from items
            if len(items) < _PAGE_SIZE:
                return

    def _send(self, method: str, path: str, fields: dict[str, object]) -> Any:
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        data = json.dumps(fields).encode() if fields else None
        request = Request(f"{self._url}/{path}", data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        asked = f"{method} {path.partition('?')[0]}"
        try:
            with urlopen(request, timeout=_SECONDS) as reply:
                return json.loads(reply.read() or "null")
        except HTTPError as error:
            said = visible_line(error.read().decode(errors="replace"), 300)
            raise ApiError(f"GitHub refused {asked} ({error.code} {said}).", error.code) from None
        except (OSError, HTTPException, ValueError) as error:
            raise ApiError(f"GitHub did not answer {asked} ({error}).") from None


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, ApiError) and (error.status is None or error.status >= 500)
