# SPDX-License-Identifier: GPL-2.0-or-later
"""One sandbox: where its files are, which processes are its own, and the way in."""

from __future__ import annotations

import binascii
import os
import stat
from collections.abc import Callable

import linux
from linux import Failure

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
BACKUP = "backup"  # the second controller: its host, and its daemon
# What a job on the machine's own cluster leaves in the environment would mislead our Slurm.
FOREIGN_JOB = ("SLURM_", "SLURMD_", "_SLURM_")


class Instance:
    def __init__(self, build: str) -> None:
        name = os.environ.get("SFABRIC_SANDBOX") or "default"
        if (
            len(name) > 32
            or not name.isascii()
            or not name.replace("-", "").replace("_", "").isalnum()
        ):
            raise Failure("SFABRIC_SANDBOX takes up to 32 letters, digits, dashes and underscores")
        self.build = build
        # Under /tmp, because the path of a socket must be short and the build's need not be.
        tag = binascii.crc32(os.fsencode(os.path.realpath(build)))
        self.directory = f"/tmp/sfabric-{os.geteuid()}-{tag:08x}-{name}"

    def path(self, *parts: str) -> str:
        return os.path.join(self.directory, *parts)

    def exists(self) -> bool:
        try:
            status = os.lstat(self.directory)
        except FileNotFoundError:
            return False
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
            raise Failure(f"{self.directory} is not a directory of yours")
        return True

    def remember(self, name: str, pid: int) -> None:
        linux.write(self.path("pid", name), f"{pid} {linux.start_time(pid)}\n")

    def recall(self, name: str) -> int | None:
        """The id of a remembered process, if it still lives. Only that of "init" is the host's."""
        try:
            pid, started = linux.read(self.path("pid", name)).split()
        except (FileNotFoundError, ValueError):
            return None
        return int(pid) if linux.start_time(int(pid)) == started else None

    def init(self) -> int | None:
        # From inside, its id would name another process, and the sandbox would seem to be dead.
        if os.path.ismount(self.path("nodes")):
            raise Failure("this is the inside of the sandbox; give that command outside")
        return self.recall("init") if self.exists() else None

    def call_inside(self, function: Callable[[], int | None]) -> int:
        """Runs a function on the controller. The caller stays behind in its namespaces."""
        pid = self.init()
        if pid is None:
            raise Failure("the sandbox is not up; start it with: tools/sandbox up")
        linux.join(pid)
        return linux.call(function)

    def join_node(self, name: str) -> None:
        pid = None if "/" in name else self.recall(f"node.{name}")
        if pid is None:
            raise Failure(f'the sandbox has no node "{name}"')
        linux.join(pid)

    def is_configless(self) -> bool:
        return os.path.exists(self.path("host", "configless"))

    def slurm_conf(self, host: str) -> str:
        return self.path("etc-backup" if host == BACKUP else "etc", "slurm.conf")

    def _find_slurm(self, host: str) -> dict[str, str]:
        """The variable that leads to slurm.conf. The host "" is the controller."""
        if host not in ("", BACKUP) and self.is_configless():
            return {}
        return {"SLURM_CONF": self.slurm_conf(host)}

    def environment(self, host: str = "") -> dict[str, str]:
        """For daemons, which must not depend on who started them."""
        return {"PATH": f"{self.path('bin')}:{SYSTEM_PATH}"} | self._find_slurm(host)

    def user_environment(self, host: str) -> dict[str, str]:
        variables = dict(os.environ)
        if "SLURM_JOB_ID" in variables and "SLURM_CLUSTER_NAME" in variables:
            variables = {
                name: text for name, text in variables.items() if not name.startswith(FOREIGN_JOB)
            }
        variables["PATH"] = f"{self.path('bin')}:{variables.get('PATH', SYSTEM_PATH)}"
        variables.pop("SLURM_CONF", None)
        return variables | self._find_slurm(host)


def become(user: str, environment: dict[str, str]) -> None:
    import pwd

    try:
        entry = pwd.getpwnam(user)
    except KeyError:
        raise Failure(f'there is no user "{user}"') from None
    if entry.pw_uid == os.geteuid():
        return
    if os.geteuid() != 0:
        raise Failure("only root's sandbox has other users")
    os.initgroups(user, entry.pw_gid)
    os.setgid(entry.pw_gid)
    os.setuid(entry.pw_uid)
    environment.update(USER=user, LOGNAME=user, HOME=entry.pw_dir)
