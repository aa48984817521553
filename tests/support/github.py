"""A stand-in for GitHub on loopback: one private repository, over git's protocol and the API."""

import base64
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

REPOSITORY = "team/skills"
TOKEN = "workflow-token-0123456789"
LOGIN = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
BOT = "github-actions[bot]"
_PERSON = ("-c", "user.name=Author", "-c", "user.email=author@example.invalid")


def git(folder, *arguments):
    done = subprocess.run(["git", *_PERSON, *arguments], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


class GitHub:
    """Tests write files in `clone`, and `push` them."""

    def __init__(self, folder):
        self.folder, self.origin, self.clone = folder, folder / REPOSITORY, folder / "clone"
        self.comments, self.pulls, self.requests = [], [], []
        self.read_only = False
        git(folder, "init", "-q", "--bare", "-b", "main", self.origin)
        git(self.origin, "config", "http.receivepack", "true")
        git(folder, "init", "-q", "-b", "main", self.clone)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.github = self
        self.url = f"http://127.0.0.1:{self._http.server_address[1]}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def write(self, name, text):
        file = self.clone / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def push(self, branch="main"):
        git(self.clone, "checkout", "-q", "-B", branch)
        git(self.clone, "add", "--all", "--force")
        git(self.clone, "commit", "-q", "--allow-empty", "-m", "A change")
        git(self.clone, "push", "-q", self.origin, branch)
        return git(self.clone, "rev-parse", "HEAD")

    def pull_request(self, branch="change", source=REPOSITORY):
        """Push the clone's files as pull request 7, merged as GitHub does. Returns the event."""
        head = self.push(branch)
        tree = git(self.origin, "merge-tree", "--write-tree", "main", head)
        merge = git(self.origin, "commit-tree", tree, "-p", "main", "-p", head, "-m", "Merge")
        git(self.origin, "update-ref", "refs/pull/7/merge", merge)
        return {
            "pull_request": {
                "number": 7,
                "title": "$(touch pwned) ::error::title",
                "head": {"sha": head, "ref": branch, "repo": {"full_name": source}},
                "base": {"sha": git(self.origin, "merge-base", "main", head), "ref": "main"},
            }
        }

    def add_comment(self, author, body):
        self.comments.append({"id": len(self.comments), "user": {"login": author}, "body": body})

    def writes(self):
        return [request for request in self.requests if request[0] != "GET"]

    def answer(self, method, path, query, fields):
        self.requests.append((method, path))
        if method != "GET" and self.read_only:
            return 403, {"message": "Resource not accessible by integration"}
        if len(fields.get("body", "")) > 65_536 or len(fields.get("title", "")) > 256:
            return 422, {"message": "too long"}
        match method, *path.split("/"):
            case "GET", "issues", "7", "comments":
                return 200, _page(self.comments, query)
            case "POST", "issues", "7", "comments":
                self.add_comment(BOT, fields["body"])
                return 201, self.comments[-1]
            case "PATCH", "issues", "comments", number:
                self.comments[int(number)] |= fields
                return 200, self.comments[int(number)]
            case "GET", "pulls":
                found = [p for p in self.pulls if f"team:{p['branch']}" == query["head"]]
                found = [p for p in found if query.get("state", "open") in ("all", p["state"])]
                return 200, _page(list(map(self._with_head, found)), query)
            case "POST", "pulls":
                return self._open_pull(fields)
            case "PATCH", "pulls", number:
                self.pulls[int(number) - 1] |= fields
                return 200, self.pulls[int(number) - 1]
            case "GET", "git", "commits", commit:
                email = git(self.origin, "log", "-1", "--format=%ce", commit)
                return 200, {"committer": {"email": email}}
            case "DELETE", "git", "refs", *_:
                git(self.origin, "update-ref", "-d", path.removeprefix("git/"))
                return 204, None
        return 404, {"message": "Not Found"}

    def _open_pull(self, fields):
        branch = fields.pop("head")
        if any((pull["branch"], pull["state"]) == (branch, "open") for pull in self.pulls):
            return 422, {"message": "A pull request already exists"}
        new = {"number": len(self.pulls) + 1, "state": "open", "merged_at": None, "branch": branch}
        self.pulls.append(self._with_head(new | fields))
        return 201, self.pulls[-1]

    def _with_head(self, pull):
        if pull["state"] == "open":
            commit = git(self.origin, "rev-parse", pull["branch"])
            pull["head"] = {"sha": commit, "repo": {"full_name": REPOSITORY}}
        return pull


def _page(items, query):
    size = min(int(query.get("per_page", 30)), 100)
    return items[(int(query.get("page", 1)) - 1) * size :][:size]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def _serve(self):
        github, url = self.server.github, urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        api = re.fullmatch(f"/api/repos/{REPOSITORY}/(.*)", url.path)
        # Like GitHub, it refuses the header when it is there twice.
        if self.headers.get_all("authorization") != [f"Bearer {TOKEN}" if api else LOGIN]:
            return self._send(400, "text/plain", b"Bad credentials")
        if api:
            query, fields = dict(parse_qsl(url.query)), json.loads(data or "{}")
            status, reply = github.answer(self.command, api[1], query, fields)
            return self._send(status, "application/json", json.dumps(reply).encode())
        env = {
            "PATH": os.defpath,
            "GIT_PROJECT_ROOT": str(github.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=data, env=env, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        return self._send(200, re.search(rb"Content-Type: (\S+)", head)[1].decode(), body)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def _send(self, status, content_type, data):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(data)
