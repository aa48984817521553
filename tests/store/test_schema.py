import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from optimizer.core.errors import InputError
from optimizer.store import tables
from optimizer.store.records import Store
from optimizer.store.schema import MIGRATIONS
from tests.support.postgres import PASSWORD


def refusal(state):
    with pytest.raises(InputError) as caught:
        Store.open(state)
    assert PASSWORD not in str(caught.value)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def test_the_migrations_build_exactly_the_tables(store):
    def compare(connection):
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        for name, table in tables.metadata.tables.items():  # Alembic does not compare these
            key = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()

    store.database.run(compare)
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [tables.REVISION]


def test_a_current_database_opens_without_alembic(store, state):
    code = (
        "import sys, optimizer.store.records as r; r.Store.open(sys.argv[1]); print(*sys.modules)"
    )
    modules = python(code, state).stdout.split()
    assert "sqlalchemy" in modules
    assert "alembic" not in modules


def test_a_newer_database_is_refused_untouched(store, state):
    newer = "UPDATE alembic_version SET version_num = '9999'"
    store.database.run(lambda connection: connection.exec_driver_sql(newer))
    store.close()
    file = store.database.file
    before = file and file.read_bytes()
    assert "newer release" in refusal(state)
    assert before == (file and file.read_bytes())


@pytest.mark.parametrize("table", ["customers", "alembic_version"])
def test_another_programs_sqlite_file_is_refused_untouched(tmp_path, table):
    file = tmp_path / "shop.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute(f"CREATE TABLE {table} (version_num)")
    before = file.read_bytes()
    assert "another program" in refusal(file)
    assert file.read_bytes() == before


@pytest.mark.parametrize("text", ["x", "notes\n", "notes\n" * 500])
def test_a_file_that_is_no_database_is_refused_untouched(tmp_path, text):
    file = tmp_path / "notes.txt"
    file.write_text(text, encoding="utf-8")
    assert "notes.txt" in refusal(file)
    assert file.read_text(encoding="utf-8") == text


def test_postgres_is_shared_unless_a_name_clashes(postgres):
    shared, clashing = postgres.new_database(), postgres.new_database()
    for url, table in ((shared, "customers"), (clashing, "alembic_version")):
        with psycopg.connect(url) as connection:
            connection.execute(f"CREATE TABLE {table} (version_num text)")
    Store.open(shared.replace("postgresql:", "postgres:")).close()
    assert "another program" in refusal(clashing)


def test_no_message_holds_the_password(postgres, monkeypatch):
    monkeypatch.setattr("optimizer.store.schema._FIRST_CONTACT_SECONDS", 0)
    server = f"127.0.0.1:{postgres.port}"
    assert "does not exist" in refusal(postgres.url("missing"))
    assert "authentication" in refusal(f"postgresql://tester:{PASSWORD}x@{server}/postgres")
    assert "authentication" in refusal(f"postgresql://{server}/db?user=x&password={PASSWORD}")
    assert "%40" in refusal(f"postgresql://tester:a@{PASSWORD}@{server}/db")
    assert "cannot be read" in refusal(f"postgresql://tester:{PASSWORD}/db")
    assert "not supported" in refusal(f"mysql://tester:{PASSWORD}@{server}/db")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{deaf.getsockname()[1]}/db"
        assert "server is running" in refusal(url)


def test_a_missing_driver_names_the_extra(postgres, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "description-optimizer[service]" in refusal(postgres.url("postgres"))


def test_only_our_own_files_are_hidden_from_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "theirs").mkdir()
    for folder in (".optimize-description", "new? 100%", "theirs"):
        Store.open(tmp_path / folder / "state.db").close()
        (tmp_path / folder / "file").touch()
    listing = ["git", "-C", tmp_path, "ls-files", "--others", "--exclude-standard"]
    seen = subprocess.check_output(listing, encoding="utf-8").splitlines()
    assert seen == ["new? 100%/file", "theirs/file", "theirs/state.db"]


def test_a_place_that_cannot_hold_the_file_is_explained(tmp_path):
    (tmp_path / "file").touch()
    assert "is a folder" in refusal(tmp_path)
    assert "cannot be written" in refusal(tmp_path / "file" / "state.db")
