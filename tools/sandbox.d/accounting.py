# SPDX-License-Identifier: GPL-2.0-or-later
"""Accounting: slurmdbd, and the MariaDB that only it reaches, by a socket of the sandbox."""

from __future__ import annotations

import os
import socket

import config
import daemons
import linux
from instance import Instance
from linux import Failure
from software import Software

SLURMDBD_PORT = 6819
DATABASE = "slurm_acct_db"
# The data ends with the sandbox, so it need not survive a crash.
MARIADB_OPTIONS = (
    "--innodb-buffer-pool-size=64M",
    "--innodb-log-file-size=16M",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-use-native-aio=0",
    "--debug-no-sync",
)


def slurm_conf(instance: Instance) -> list[str]:
    return [
        "AccountingStorageType=accounting_storage/slurmdbd",
        f"AccountingStorageHost={config.CONTROLLER_ADDRESS}",
        # With munge, this names the socket that signs the messages to slurmdbd.
        f"AccountingStoragePass={instance.path('run', 'munge.sock')}",
        "AccountingStorageTRES=gres/gpu",
        "AccountingStoreFlags=job_comment",
    ]


def _socket(instance: Instance) -> str:
    return instance.path("db", "socket")


def _start_mariadb(instance: Instance, software: Software, user: str) -> None:
    # Whoever reaches the socket is the database's root.
    os.mkdir(instance.path("db"), 0o700)
    options = [
        "--no-defaults",
        f"--basedir={software.mariadb}",
        f"--datadir={instance.path('db', 'data')}",
        f"--tmpdir={instance.path('db')}",
        *MARIADB_OPTIONS,
    ]
    install = [f"{software.mariadb}/bin/mariadb-install-db", *options, "--force", "--skip-test-db"]
    if daemons.run(instance, "mariadbd", [*install, "--auth-root-authentication-method=normal"]):
        raise Failure(linux.read(instance.path("log", "mariadbd.out")).strip())
    # slurmdbd would make it after a failed connection, whose handle MariaDB 11.8 cannot use again.
    linux.write(instance.path("db", "init.sql"), f"CREATE DATABASE {DATABASE};\n")
    command = [
        f"{software.mariadb}/sbin/mariadbd",
        *options,
        f"--user={user}",
        f"--socket={_socket(instance)}",
        f"--init-file={instance.path('db', 'init.sql')}",
        "--skip-networking",
    ]
    daemons.spawn(instance, "mariadbd", command, {})
    daemons.wait(
        instance,
        ["mariadbd"],
        "it listened",
        lambda: daemons.accepts(socket.AF_UNIX, _socket(instance)),
    )


def _write_slurmdbd_conf(instance: Instance, software: Software, user: str) -> None:
    path = instance.path("etc", "slurmdbd.conf")
    linux.write(
        path,
        f"""\
AuthType=auth/munge
AuthInfo=socket={instance.path("run", "munge.sock")}
DbdHost={config.CONTROLLER}
DbdAddr={config.CONTROLLER_ADDRESS}
SlurmUser={user}
LogFile={instance.path("log", "slurmdbd.log")}
PidFile={instance.path("run", "slurmdbd.pid")}
PluginDir={":".join(software.slurmdbd_plugins())}
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageLoc={DATABASE}
StorageUser=root
""",
    )
    # slurmdbd refuses any other mode.
    os.chmod(path, 0o600)


def start_slurmdbd(instance: Instance, under: list[str], extra: dict[str, str]) -> None:
    if not instance.recall("mariadbd"):
        raise Failure("the sandbox has no database; start it with: tools/sandbox up --accounting")
    # Older releases have no setting for the socket. The client library uses this for localhost.
    extra = {"MYSQL_UNIX_PORT": _socket(instance)} | extra
    daemons.spawn(instance, "slurmdbd", [*under, instance.path("bin", "slurmdbd"), "-D"], extra)

    def answers() -> bool:
        ask = ("sacctmgr", "--noheader", "show", "qos")
        return daemons.listens(SLURMDBD_PORT) and bool(daemons.query(instance, *ask))

    daemons.wait(instance, ["slurmdbd"], "it answered", answers)


def start(instance: Instance, software: Software, user: str) -> None:
    _start_mariadb(instance, software, user)
    _write_slurmdbd_conf(instance, software, user)
    start_slurmdbd(instance, [], {})
