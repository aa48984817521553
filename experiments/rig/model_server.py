"""A scripted model on loopback, for the real SDKs and the real agent programs.

    def script(request):
        if request.turn == 1 and "invoice" in request.prompt:
            return Reply(calls=[Call("Skill", {"skill": "ledger"})])
        return Reply("Done.")

    with ModelServer(script) as server:
        ...  # Anthropic and Gemini clients take server.url; OpenAI clients, server.url + "/v1"

It speaks Anthropic Messages (also as Bedrock and Vertex carry them), OpenAI Responses, OpenAI
Chat Completions and Gemini. The script is called for one request at a time, so it may keep state
without a lock; to be slow it sets `Reply.delay`. It also gets an agent's side requests (titles,
routing), which offer no tools. An exception in it is raised again when the server is closed.
"""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from experiments.rig.model_wire import Call, Reply, Request, api_at, encode_reply, parse_request

__all__ = ["Call", "ModelServer", "Reply", "Request"]


class ModelServer:
    def __init__(self, script=lambda request: Reply("Done.")):
        self.script = script
        """Request to Reply, or to a plain string. It may be replaced at any time."""
        self.requests = []
        """Every request to a model, in order of arrival."""
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._failures = []
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.port = self._http.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._failures:
            raise self._failures[0]

    def answer(self, api, path, headers, body):
        with self._lock:
            try:
                number = len(self.requests) + 1
                request = parse_request(api, path, headers, body, number, time.monotonic())
                self.requests.append(request)
                reply = self.script(request)
            except Exception as error:
                self._failures.append(error)
                return 400, "application/json", "{}", {}
        if isinstance(reply, str):
            reply = Reply(reply)
        self._closing.wait(reply.delay)
        return reply.status, *encode_reply(request, reply), reply.headers


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # clients are often ended in mid-request
            super().handle()

    def do_POST(self):
        raw = self._read_body()
        api = api_at(self.path)
        if api is None:
            return self.do_GET()
        try:
            body = json.loads(raw)
        except ValueError:
            return self._send(400, "application/json", "{}", {})
        headers = {name.lower(): value for name, value in self.headers.items()}
        return self._send(*self.server.owner.answer(api, self.path, headers, body))

    def do_GET(self):
        self._send(404, "application/json", '{"error": {"message": "no such route"}}', {})

    def do_HEAD(self):
        self._send(404, "application/json", "", {})

    def _read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, status, content_type, text, headers):
        data = text.encode("utf-8")
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
