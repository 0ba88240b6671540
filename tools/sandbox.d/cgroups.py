# SPDX-License-Identifier: GPL-2.0-or-later
"""Control groups of the sandbox's own, below the caller's, in which Slurm can confine devices."""

from __future__ import annotations

import os

import linux
from instance import Instance
from linux import Failure

CONTROLLERS = ("cpuset", "devices", "freezer", "memory")
SLURM_CONF = ("ProctrackType=proctrack/cgroup", "TaskPlugin=task/cgroup")


def parents() -> list[str]:
    own = dict(line.split(":", 2)[1:] for line in linux.read("/proc/self/cgroup").splitlines())
    folders = [f"/sys/fs/cgroup/{name}{own[name]}" for name in CONTROLLERS if name in own]
    if (
        os.geteuid() != 0
        or len(folders) < len(CONTROLLERS)
        or not all(os.access(f, os.W_OK) for f in folders)
    ):
        raise Failure(
            f"--cgroup needs root, and writable cgroup v1 hierarchies: {', '.join(CONTROLLERS)}"
        )
    return folders


def conf(release: str, confine: bool) -> str:
    if confine:
        return "CgroupPlugin=cgroup/v1\nConstrainDevices=yes\n"
    # Older releases cannot do without a plugin, but the one for v1 does nothing until it is asked.
    return f"CgroupPlugin={'disabled' if release >= '24.05' else 'cgroup/v1'}\n"


def create(instance: Instance) -> None:
    groups = [os.path.join(parent, os.path.basename(instance.directory)) for parent in parents()]
    linux.write(instance.path("host", "cgroups"), "\n".join(groups))
    for group in groups:
        os.makedirs(group, exist_ok=True)
    for name in "cpuset.cpus", "cpuset.mems":
        linux.write(f"{groups[0]}/{name}", linux.read(f"{os.path.dirname(groups[0])}/{name}"))


def own(instance: Instance) -> list[str]:
    path = instance.path("host", "cgroups")
    return linux.read(path).splitlines() if os.path.exists(path) else []


def join(instance: Instance) -> None:
    for group in own(instance):
        linux.write(f"{group}/cgroup.procs", "0")


def mount(instance: Instance, target: str) -> None:
    for name, group in zip(CONTROLLERS, own(instance)):
        os.makedirs(f"{target}/{name}", exist_ok=True)
        linux.bind(group, f"{target}/{name}")


def remove(instance: Instance) -> None:
    for group in own(instance):
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)
