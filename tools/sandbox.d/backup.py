# SPDX-License-Identifier: GPL-2.0-or-later
"""The backup controller: a host of its own, with a configuration folder of its own."""

from __future__ import annotations

import os
import socket

import config
import daemons
import linux
import network
from instance import BACKUP, Instance
from linux import Failure

INTERFACE = network.Interface("eth0", 2, BACKUP, f"{config.BACKUP_ADDRESS}/16", True, True)
# To follow the primary's line, since that is the order of taking over.
SLURM_CONF = (f"SlurmctldHost={BACKUP}({config.BACKUP_ADDRESS})", "SlurmctldTimeout=10")


def _boot(instance: Instance) -> None:
    linux.unshare("mnt", "uts", "net")
    socket.sethostname(BACKUP)
    # A slurmctld that starts kills the one whose pid file it finds, so of run/ it sees only munge.
    own = instance.path("host", "backup-run")
    os.mkdir(own)
    linux.write(f"{own}/munge.sock", "")
    linux.bind(instance.path("run", "munge.sock"), f"{own}/munge.sock")
    linux.bind(own, instance.path("run"))
    network.configure_node([INTERFACE], [])
    instance.remember(f"node.{BACKUP}", linux.fork(linux.hold))


def create(instance: Instance) -> None:
    """Each file of its configuration is a link to the primary's, until someone replaces it."""
    folder = os.path.dirname(instance.slurm_conf(BACKUP))
    os.mkdir(folder)
    for name in os.listdir(instance.path("etc")):
        os.symlink(instance.path("etc", name), f"{folder}/{name}")
    if linux.call(lambda: _boot(instance)):
        raise Failure("cannot make the backup controller's host")
    network.route_to([INTERFACE])


def start(instance: Instance, under: list[str], extra: dict[str, str]) -> None:
    host = instance.recall(f"node.{BACKUP}")
    if not host:
        raise Failure("the sandbox has no backup; start it with: tools/sandbox up --backup")
    log = instance.path("log", f"{BACKUP}.log")
    command = [*under, instance.path("bin", "slurmctld"), "-D", "-L", log]
    daemons.spawn(instance, BACKUP, command, extra, host=BACKUP)
    daemons.wait_for_controller(instance, BACKUP, BACKUP, host)
