"""A real MariaDB or MySQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
import time

import pymysql
import pytest

from tests.support.programs import free_port, missing


@pytest.fixture(scope="session")
def mysql_url():
    """Of an empty database, on a server whose zone is not UTC."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    if not (server := shutil.which("mysqld", path=path) or shutil.which("mariadbd", path=path)):
        missing("MariaDB")
    port, user = free_port(), ["--user=root"] * (os.geteuid() == 0)
    with tempfile.TemporaryDirectory(prefix="driftline-mysql-") as folder:
        # A server that starts deletes the temporary tables of any other in the same folder.
        common = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", *user]
        if "MariaDB" in subprocess.run([server, "--version"], capture_output=True, text=True, check=True).stdout:
            setup = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        else:
            setup = [server, *common, "--initialize-insecure"]
        subprocess.run(setup, check=True, capture_output=True)
        options = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--loose-mysqlx=OFF"]
        command = [server, *common, *options, "--default-time-zone=+09:00"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as running:
            try:
                while running.poll() is None:
                    try:
                        with pymysql.connect(host="127.0.0.1", port=port, user="root") as connection:
                            connection.query("CREATE DATABASE logs")
                        break
                    except pymysql.OperationalError:
                        time.sleep(0.1)
                yield f"mysql+pymysql://root@127.0.0.1:{port}/logs"
            finally:
                running.kill()
