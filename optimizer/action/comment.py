"""The one comment on a pull request."""

from optimizer.action.api import BOT, Api, ApiError
from optimizer.action.runner import CiRunner, page
from optimizer.action.tasks import CheckTask, TaskOutcome


def keep_comment(runner: CiRunner, task: CheckTask, task_id: str, outcome: TaskOutcome) -> None:
    """A comment that cannot be written changes no verdict: the step summary has the same text."""
    if task.comment_on is None:
        return
    try:
        _write(runner, task.comment_on, f"<!-- optimize-description {task_id} -->", outcome)
    except ApiError as failure:
        refused = failure.status in (403, 404)
        remedy = " The workflow needs the permission `pull-requests: write`." if refused else ""
        runner.annotate("warning", f"No comment was written. {failure}{remedy}")


def _write(runner: CiRunner, number: int, marker: str, outcome: TaskOutcome) -> None:
    api, path = Api(runner), f"issues/{number}/comments"
    checked = f"Checked at {runner.event()['pull_request']['head']['sha']}."
    body = page([marker, outcome.markdown, checked])
    for comment in api.every(path):
        # Anyone can copy the marker, and the token could overwrite their comment.
        if (comment["user"] or {}).get("login") == BOT and comment["body"].startswith(marker):
            api.call("PATCH", f"issues/comments/{comment['id']}", body=body)
            return
    if outcome.is_news:
        api.call("POST", path, body=body)
