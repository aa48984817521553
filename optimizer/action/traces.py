"""Keep the raw exchanges of tuning out of GitHub's cache."""

import math
import shutil
from contextlib import closing

from optimizer.action.runner import CiRunner
from optimizer.store.records import Store


def move_out_of_cache(runner: CiRunner) -> None:
    """A new proposal's whole folder goes to the output `folder`. Stored answers stay reusable."""
    for traces in list(runner.state.glob("proposals/*/traces")):
        folder = traces.parent
        shutil.copytree(folder, runner.home / "out" / folder.name, dirs_exist_ok=True)
        (folder / "report.html").unlink(missing_ok=True)  # it quotes the traces
        shutil.rmtree(traces)
    with closing(Store.open(runner.state / "state.db")) as store:
        store.prune_traces(math.inf)
        # Until the file is rebuilt, its free pages hold what was dropped.
        store.database.run(lambda connection: connection.exec_driver_sql("VACUUM"))
