"""A real PostgreSQL server on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.programs import free_port, missing

PASSWORD = "pg-s3cret-Zq81"


def programs():
    """The folder that holds initdb: Debian keeps it off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return Path(found[0]).parent if found[0] else None


class PostgreSQL:
    def __init__(self, folder):
        self.port = free_port()
        self._folder = folder
        self._names = (f"db{number}" for number in itertools.count())
        # The server refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run(
            "initdb", "-U", "monitor", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C", "-N"
        )

    def start(self):
        # A zone other than UTC shows up any query that leans on the server's.
        options = f"-F -p {self.port} -h 127.0.0.1 -k {self._folder} -c timezone=Asia/Kolkata"
        self._run("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop", check=False)

    def url(self, database="postgres", password=PASSWORD):
        return f"postgresql://monitor:{password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = next(self._names)
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments, check=True):
        command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=check, capture_output=True)


@contextmanager
def running_postgresql():
    if not programs():
        missing("PostgreSQL")
    with tempfile.TemporaryDirectory(prefix="driftline-pg-") as folder:
        server = PostgreSQL(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgresql():
    with running_postgresql() as server:
        yield server
