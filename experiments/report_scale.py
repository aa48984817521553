"""Time the writing of a run's folder at two sizes, on made-up results.

python -m experiments.report_scale
"""

import tempfile
import time
from pathlib import Path

from optimizer.report.folder import write_folder
from tests.support.results import sample_result, sample_traces

QUERIES_A_SKILL = 20
REPEATS = 3


def measure(skills: int) -> float:
    result = sample_result(skills=skills, queries=QUERIES_A_SKILL)
    traces = sample_traces(result, " event" * 500)
    seconds = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            write_folder(result, Path(folder), traces, {})
            seconds.append(time.perf_counter() - started)
            size = (Path(folder) / "report.html").stat().st_size
    print(
        f"{skills} skills, {len(result.queries)} queries: {min(seconds):.2f} s, {size / 1e6:.2f} MB"
    )
    return min(seconds)


if __name__ == "__main__":
    small, large = measure(20), measure(200)
    print(f"10 times the size takes {large / small:.1f} times as long")
