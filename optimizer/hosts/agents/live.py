"""Start an installed agent against a stub on this machine, and read the listing that it sends."""

import json
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Collection
from optimizer.core.errors import HostError
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.agents.base import AgentJob
from optimizer.hosts.agents.launcher import Launcher
from optimizer.hosts.agents.layout import layout_of
from optimizer.hosts.agents.staging import stage

# All else stays out, so that no login, key, proxy or endpoint of the user's can be used.
_KEPT_VARIABLES = (
    *("PATH", "PATHEXT", "COMSPEC", "SYSTEMROOT", "LANG", "LC_ALL"),
    *("TMPDIR", "TEMP", "TMP"),
)
_REFUSAL = b'{"error": {"type": "invalid_request_error", "code": 400, "message": "A stub."}}'


class LiveListing(NamedTuple):
    version: str | None
    entries: list[tuple[str, str]]
    """Each name and what stands beside it, in the agent's order, with its own skills."""
    names: Mapping[str, str]
    """Skill name to the name under which the agent would list it."""
    hides_descriptions: bool


async def live_listing(label: str, collection: Collection, spec: RunSpec) -> LiveListing:
    """It replaces the process's environment meanwhile, so nothing else may run beside it."""
    agent, model = parse_spec(label)
    layout = layout_of(agent)
    staged = stage(agent, collection, real_bodies=False, workspace={})
    job = AgentJob(
        "trigger", 1, skills=frozenset(staged.skills), plugins=bool(staged.plugin_folders)
    )
    with _stub() as (url, requests), tempfile.TemporaryDirectory() as home:
        setup = layout.stub_setup(url)
        for name, text in setup.files.items():
            Path(home, name).parent.mkdir(parents=True, exist_ok=True)
            Path(home, name).write_text(text, "utf-8")
        with _environment({**setup.variables, "HOME": home, "USERPROFILE": home}):
            launcher = await Launcher.open(f"{agent}:{model or setup.model}".rstrip(":"), spec)
            try:
                error = (await launcher.run(job, staged.files, "Hello", None)).error
                complaint = error.message if error else ""
            except HostError as refusal:  # the stub refuses every request
                complaint = str(refusal)
            finally:
                launcher.close()
    if not requests:
        raise HostError(
            f"{layout.title} sent no request, so it has no listing to show. {complaint}"
        )
    entries = max(map(layout.read_listing, requests), key=len)
    version = launcher.describe(job).version
    return LiveListing(version, entries, staged.names, launcher.agent.hides_descriptions)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update({name: before[name] for name in _KEPT_VARIABLES if name in before})
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _stub() -> Iterator[tuple[str, list[str]]]:
    """A server's URL, and the text of each request that it gets. No agent retries its answer."""
    requests: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            with suppress(ValueError):
                requests.append("\n".join(_strings(json.loads(self._body()))))
            with suppress(ConnectionError):
                self.send_response(400)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(_REFUSAL)))
                self.end_headers()
                self.wfile.write(_REFUSAL)

        def _body(self) -> bytes:
            if self.headers.get("transfer-encoding") != "chunked":
                return self.rfile.read(int(self.headers.get("content-length", 0)))
            chunks = []
            while size := int(self.rfile.readline(), 16):
                chunks.append(self.rfile.read(size))
                self.rfile.readline()
            return b"".join(chunks)

        def log_message(self, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
