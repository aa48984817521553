"""The example jobs files."""

from pathlib import Path

import pytest

from optimizer.jobs.job_file import read_job_file

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.mark.parametrize("name", ["jobs.toml", "jobs-team.toml"])
def test_the_example_jobs_files_are_valid(name):
    jobs = read_job_file(CONFIGS / name).select([])
    assert all(job.schedule and (job.git or job.spec.path.exists()) for job in jobs)
