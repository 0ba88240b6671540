# SPDX-License-Identifier: GPL-2.0-or-later
"""The folders of the machine's /tmp that the nodes share, like a home, inside their own /tmp.

They are the sandbox's directory, and each one that a command to the sandbox names.
"""

from __future__ import annotations

import fcntl
import functools
import os
import sys

import linux
from instance import Instance
from linux import Failure

ENDS_OF_PATH = "/:;,'\" \t\n"


def _named() -> set[str]:
    """By this command's directory, arguments or environment."""
    names = set()
    for text in linux.working_directory(), *sys.argv, *os.environ.values():
        for rest in text.split("/tmp/")[1:]:
            for end in ENDS_OF_PATH:
                rest = rest.partition(end)[0]
            names.add(rest)
    return {name for name in names - {"", ".", ".."} if os.path.isdir(f"/tmp/{name}")}


def _record(instance: Instance, name: str) -> str:
    return instance.path("host", "tmp", name)


def _identity(name: str) -> str:
    """Tells a folder from an earlier one of its name."""
    try:
        return str(os.stat(f"/tmp/{name}").st_ino)
    except FileNotFoundError:
        return ""


def _is_shared(instance: Instance, name: str) -> bool:
    record = _record(instance, name)
    return os.path.exists(record) and linux.read(record) == _identity(name)


def _copy_mounts(names: list[str]) -> dict[str, int]:
    return {name: linux.copy_mount(f"/tmp/{name}") for name in names if _identity(name)}


def _attach(mounts: dict[str, int]) -> None:
    for name, mount in mounts.items():
        linux.detach(f"/tmp/{name}")
        os.makedirs(f"/tmp/{name}", exist_ok=True)
        linux.attach(mount, f"/tmp/{name}")


def _share_with(instance: Instance, node: str, names: list[str]) -> None:
    mounts = _copy_mounts(names)
    instance.join_node(node)
    _attach(mounts)


def share_named(instance: Instance) -> None:
    """On the controller."""
    names = [name for name in _named() if not _is_shared(instance, name)]
    if not names:
        return
    with open(instance.path("host", "tmp.lock"), "w", encoding="utf-8") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        names = [name for name in names if not _is_shared(instance, name)]
        for node in os.listdir(instance.path("nodes")):
            if linux.call(functools.partial(_share_with, instance, node, names)):
                raise Failure(f"cannot share /tmp/{names[0]} with {node}")
        for name in names:
            linux.write(_record(instance, name), _identity(name))


def start(instance: Instance) -> None:
    """On the controller, before there are nodes."""
    os.mkdir(instance.path("host", "tmp"))
    own = os.path.basename(instance.directory)
    linux.write(_record(instance, own), _identity(own))
    share_named(instance)


def replace(instance: Instance, folder: str) -> None:
    """In a new node's namespace: makes that folder its /tmp."""
    mounts = _copy_mounts(os.listdir(instance.path("host", "tmp")))
    os.mkdir(folder)
    os.chmod(folder, 0o1777)
    linux.bind(folder, "/tmp")
    _attach(mounts)
