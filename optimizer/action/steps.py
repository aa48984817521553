"""The steps. Each is a process of its own, so that only two are given the GitHub token.

Each imports its work when it starts, since a check needs nothing of jobs.
"""

import os
import shutil
import traceback
import uuid

from optimizer.action import agents
from optimizer.action.runner import CiRunner
from optimizer.action.tasks import ActionInputs, ActionTask, CheckTask, TaskOutcome, TuningTask
from optimizer.check.annotations import commands_stopped
from optimizer.cli import console
from optimizer.core.base import fingerprint
from optimizer.core.errors import OptimizerError
from optimizer.core.paths import shown_from
from optimizer.core.redact import redact
from optimizer.hosts.local.embeddings import REVISION
from optimizer.report.text import markdown_text, visible_line

_TASK, _OUTCOME = "task.json", "outcome.json"
_UNFINISHED = "The step Measure did not finish. Its log has the cause."


def main(step: str) -> int:
    runner = CiRunner.from_environment()
    work = {work.__name__: work for work in (prepare, install, measure, pack, report)}[step]
    with commands_stopped(print), shown_from(runner.workspace):
        try:
            exit_code = work(runner)
        except OptimizerError as failure:
            exit_code, message = failure.exit_code, visible_line(redact(str(failure)), 2_000)
            runner.annotate("error", message)
            runner.summarise(f"## The Action could not run\n\n{markdown_text(message)}")
        except (Exception, KeyboardInterrupt):  # a traceback may quote a file, too
            exit_code = 1
            console.error(traceback.format_exc())
    for command in runner.commands:
        print(command)
    return exit_code


def prepare(runner: CiRunner) -> int:
    _clear_earlier_use(runner)
    inputs = ActionInputs(**runner.inputs)
    work: CheckTask | TuningTask
    if inputs.jobs:
        from optimizer.action.tuning import prepare_tuning, read_jobs

        work = prepare_tuning(runner, inputs)
        specs = [job.spec for job in read_jobs(runner, work.file).select([])]
        task_id = fingerprint(inputs.jobs, work.base)[:12]
    else:
        from optimizer.action.check_options import prepare_check

        work = prepare_check(runner, inputs)
        specs = [work.spec]
        task_id = fingerprint(runner.job, inputs.path, inputs.host, inputs.config)[:12]
    task = ActionTask(id=task_id, agents=agents.agents_of(specs), work=work)
    (runner.home / _TASK).write_text(task.model_dump_json(exclude_unset=True), encoding="utf-8")
    prefix = f"optimize-description-{work.kind}-{task_id}-"
    runner.set_output("state-prefix", prefix)
    runner.set_output("state-key", prefix + uuid.uuid4().hex)  # a cache is never overwritten
    runner.set_output("model-key", f"optimize-description-model-{REVISION}")
    runner.set_output("agents", " ".join(task.agents))
    runner.set_output("folder", specs[0].out)
    return 0


def install(runner: CiRunner) -> int:
    agents.install(_task(runner).agents, runner.home / "agents")
    return 0


def measure(runner: CiRunner) -> int:
    """The verdict is left to `report`, which ends the Action."""
    work = _task(runner).work
    runner.state.mkdir(exist_ok=True)
    runner.set_output("started", "true")
    _set_environment(runner)
    if isinstance(work, CheckTask):
        from optimizer.action import check

        outcome = check.measure(runner, work)
    else:
        from optimizer.action import tuning

        os.chdir(runner.workspace)
        outcome = tuning.measure(runner, work)
    (runner.home / _OUTCOME).write_text(outcome.model_dump_json(), encoding="utf-8")
    if any(runner.home.glob(f"model/*/snapshots/{REVISION}/onnx/model.onnx")):
        runner.set_output("has-model", "true")
    return 0


def pack(runner: CiRunner) -> int:
    """Any fork can read a branch's cache. That of a pull request is read by it alone."""
    if isinstance(_task(runner).work, TuningTask):
        from optimizer.action.traces import move_out_of_cache

        move_out_of_cache(runner)
    runner.set_output("packed", "true")
    return 0


def report(runner: CiRunner) -> int:
    task, file = _task(runner), runner.home / _OUTCOME
    outcome = TaskOutcome(exit_code=2, headline=_UNFINISHED, markdown=_UNFINISHED)
    if file.exists():
        outcome = TaskOutcome.model_validate_json(file.read_bytes())
    if isinstance(task.work, CheckTask):
        from optimizer.action.comment import keep_comment

        keep_comment(runner, task.work, task.id, outcome)
    else:
        from optimizer.action import tuning

        outcome = tuning.report(runner, task.work, outcome)
    runner.summarise(outcome.markdown)
    if outcome.exit_code:
        runner.annotate("error", outcome.headline)
    return outcome.exit_code


def _task(runner: CiRunner) -> ActionTask:
    return ActionTask.model_validate_json((runner.home / _TASK).read_bytes())


def _clear_earlier_use(runner: CiRunner) -> None:
    """One job may use the Action several times."""
    for folder in (runner.state, runner.home / "base"):
        shutil.rmtree(folder, ignore_errors=True)
    (runner.home / _OUTCOME).unlink(missing_ok=True)


def _set_environment(runner: CiRunner) -> None:
    for name in [name for name, value in os.environ.items() if not value]:
        del os.environ[name]  # a secret that is not there; an SDK would take it for a key
    # A commit can hold a folder that git would take for a bare repository, with its own settings.
    # And in a job's container, the checkout belongs to another user.
    trusted = str(runner.workspace).replace("'", r"'\''")
    os.environ["GIT_CONFIG_PARAMETERS"] = (
        f"'safe.bareRepository=explicit' 'safe.directory={trusted}'"
    )
    agents.put_on_path(runner.home / "agents")
