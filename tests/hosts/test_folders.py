import asyncio
import os

import pytest

from optimizer.hosts.folders import FolderPool


@pytest.fixture(autouse=True)
def private_temp(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def texts(root):
    files = filter(lambda path: path.is_file(), root.rglob("*"))
    return {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in files}


def lease(pool, files):
    async def once():
        async with pool.lease(files) as root:
            return root

    return asyncio.run(once())


def test_a_reused_folder_is_exact_whatever_the_last_run_did(tmp_path):
    pool = FolderPool(keep=["cache"])
    files = {"a/same": "1", "a/edited": "2", "b/deleted": "3", "c/linked": "4"}
    root = lease(pool, {**files, "old/file": "5"})
    untouched = (root / "a/same").stat().st_mtime_ns
    (root / "a/edited").write_text("spoilt", "utf-8")
    (root / "b/deleted").unlink()
    (root / "c").rename(tmp_path / "elsewhere")
    (root / "c").symlink_to(tmp_path / "elsewhere")
    (root / "litter").touch()
    (root / "cache").write_text("kept", "utf-8")

    assert lease(pool, {**files, "c/linked": "new"}) == root
    assert texts(root) == {**files, "c/linked": "new", "cache": "kept"}
    assert texts(tmp_path / "elsewhere") == {"linked": "4"}
    assert (root / "a/same").stat().st_mtime_ns == untouched
    pool.close()
    assert not root.parent.exists()


def test_runs_at_the_same_time_never_share_and_few_folders_are_kept():
    pool, together = FolderPool(), asyncio.Barrier(40)

    async def hold(number):
        async with pool.lease({"file": str(number)}) as root:
            await together.wait()
            assert texts(root) == {"file": str(number)}
            return root

    async def all_at_once():
        return await asyncio.gather(*map(hold, range(40)))

    assert sum(root.exists() for root in asyncio.run(all_at_once())) == 32
    pool.close()


def test_a_killed_runs_folder_is_removed_and_a_live_ones_is_not(tmp_path):
    live, later = FolderPool(), FolderPool()
    in_use = lease(live, {"file": ""}).parent
    abandoned = tmp_path / "od-stage-killed"
    (abandoned / "1").mkdir(parents=True)
    (abandoned / "lock").touch()
    for folder in (in_use, abandoned):
        os.utime(folder, (0, 0))
    lease(later, {})
    assert (in_use.exists(), abandoned.exists()) == (True, False)
    live.close()
    later.close()
