# SPDX-License-Identifier: GPL-2.0-or-later
"""Starts, stops and waits for munged, slurmctld, slurmrestd and the slurmds. All run inside."""

from __future__ import annotations

import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence

import config
import instance as instances
import linux
from instance import Instance
from linux import Failure

PATIENCE = 120  # seconds; long enough for valgrind on a busy machine
SLURMCTLD_PORT = 6817
# More slurmds starting at once would only time each other out.
WAVE = 64


def spawn(
    instance: Instance,
    name: str,
    command: list[str],
    extra: dict[str, str],
    user: str = "",
    host: str = "",
) -> None:
    """`name` is a daemon's, or slurmd.NODE."""

    def child() -> int:
        environment = instance.environment(host) | extra
        os.setsid()
        os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
        log = os.open(
            instance.path("log", f"{name}.out"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644
        )
        os.dup2(log, 1)
        os.dup2(log, 2)
        linux.close_files()
        if host:
            instance.join_node(host)
        os.chdir(instance.path("log"))
        if user:
            instances.become(user, environment)
        return linux.execute(command, environment)

    if instance.recall(name):
        raise Failure(f"{name} is running already")
    instance.remember(name, linux.fork(child))


def wait(instance: Instance, names: Sequence[str], goal: str, reached: Callable[[], bool]) -> None:
    """Waits for a goal, for as long as the daemons that must reach it live."""
    started = time.monotonic()
    while not reached():
        waited = time.monotonic() - started
        dead = [name for name in names if not instance.recall(name)]
        if dead or waited > PATIENCE:
            name = (dead or names)[0]
            tail = linux.read(instance.path("log", f"{name}.out")).splitlines()[-10:]
            cause = f"{name} ended" if dead else f"{PATIENCE} s passed"
            raise Failure(
                "\n  ".join([f"{cause} before {goal}. The last output of {name}:", *tail])
            )
        time.sleep(min(0.02 + waited / 20, 0.5))


def query(instance: Instance, *command: str) -> str:
    done = subprocess.run(
        command,
        env=instance.environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return done.stdout.decode(errors="replace")


def run(instance: Instance, name: str, command: list[str]) -> int:
    with open(instance.path("log", f"{name}.out"), "wb") as log:
        done = subprocess.run(
            command, env=instance.environment(), stdout=log, stderr=log, check=False
        )
    return done.returncode


def accepts(family: socket.AddressFamily, address: str | tuple[str, int]) -> bool:
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def listens(port: int, beside: int = 1) -> bool:
    """On that process's host. A client that is refused sleeps, and a probe would be logged."""
    return f":{port:04X} 00000000:0000 0A" in linux.read(f"/proc/{beside}/net/tcp")


def start_munged(instance: Instance) -> None:
    files = {kind: instance.path("run", f"munge.{kind}") for kind in ("key", "pid", "seed", "sock")}
    with open(files["key"], "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as key:
        key.write(os.urandom(64))
    command = ["munged", "--foreground", "--force", f"--socket={files.pop('sock')}"]
    spawn(
        instance, "munged", command + [f"--{kind}-file={path}" for kind, path in files.items()], {}
    )
    wait(instance, ["munged"], "it listened", lambda: os.path.exists(files["pid"]))


def wait_for_controller(instance: Instance, name: str, host: str, beside: int) -> None:
    def answers() -> bool:
        if not listens(SLURMCTLD_PORT, beside):
            return False
        return f" at {host} is UP" in query(instance, "scontrol", "ping")

    wait(instance, [name], "it answered", answers)


def start_slurmctld(instance: Instance, under: list[str], extra: dict[str, str]) -> None:
    spawn(instance, "slurmctld", [*under, instance.path("bin", "slurmctld"), "-D"], extra)
    wait_for_controller(instance, "slurmctld", config.CONTROLLER, 1)


def start_slurmrestd(instance: Instance, under: list[str], extra: dict[str, str]) -> None:
    """It refuses to run as root, and serves only the user that it runs as."""
    path = instance.path("rest", "socket")
    user = "nobody" if os.geteuid() == 0 else ""
    extra = {"SLURMRESTD_SECURITY": "disable_unshare_sysv,disable_unshare_files"} | extra
    if not user:
        extra["SLURMRESTD_SECURITY"] += ",disable_user_check"
    if os.path.exists(path) and not instance.recall("slurmrestd"):
        os.unlink(path)
    # Its other plugins need slurmdbd. Before 23.11 the controller's are named after their versions.
    plugins = (
        "slurmctld" if query(instance, "sinfo", "--version").split()[1] >= "23.11" else "v0.0.38"
    )
    command = [*under, "slurmrestd", "-a", "rest_auth/local", "-s", plugins, f"unix:{path}"]
    spawn(instance, "slurmrestd", command, extra, user)
    wait(instance, ["slurmrestd"], "it listened", lambda: accepts(socket.AF_UNIX, path))


def node_records(instance: Instance) -> dict[str, str]:
    lines = query(instance, "scontrol", "--oneliner", "show", "nodes").splitlines()
    return {
        line.split()[0].partition("=")[2]: line for line in lines if line.startswith("NodeName=")
    }


def wait_for_nodes(
    instance: Instance, names: list[str], goal: str, test: Callable[[str], bool]
) -> None:
    """Waits until each node's line of `scontrol show nodes` passes a test."""
    late = [f"slurmd.{name}" for name in names]

    def reached() -> bool:
        records = node_records(instance)
        late[:] = [f"slurmd.{name}" for name in names if not test(records.get(name, ""))]
        if not instance.recall("slurmctld"):
            late[:] = ["slurmctld"]
        return not late

    wait(instance, late, goal, reached)


def start_slurmds(
    instance: Instance, names: list[str], under: list[str], extra: dict[str, str]
) -> None:
    for at in range(0, len(names), WAVE):
        wave = names[at : at + WAVE]
        since = time.strftime("%Y-%m-%dT%H:%M:%S")
        for name in wave:
            command = [
                *under,
                instance.path("bin", "slurmd"),
                "-D",
                "-d",
                instance.path("bin", "slurmstepd"),
            ]
            dynamic = instance.path("host", f"dynamic.{name}")
            command += (
                ["-Z", "--conf", linux.read(dynamic)] if os.path.exists(dynamic) else ["-N", name]
            )
            if instance.is_configless():
                command += ["--conf-server", config.CONTROLLER_ADDRESS]
            spawn(instance, f"slurmd.{name}", command, extra, host=name)

        def registered(record: str, since: str = since) -> bool:
            started = record.partition(" SlurmdStartTime=")[2][: len(since)]
            return started[:1].isdigit() and started >= since

        if instance.recall("slurmctld"):
            wait_for_nodes(instance, wave, "its node registered", registered)


def health_check_program(instance: Instance) -> str:
    text = linux.read(instance.path("etc", "slurm.conf"))
    return "".join(re.findall(r"^HealthCheckProgram=(.*)", text, re.MULTILINE)[:1])


def check_health(instance: Instance, name: str) -> int:
    """Runs the health check on a node as slurmd does, without waiting for its interval."""
    program = health_check_program(instance)

    def check() -> int:
        instance.join_node(name)
        return linux.execute([program], {"SLURMD_NODENAME": name})

    return linux.call(check)


def stop(instance: Instance, names: list[str], kill: bool) -> None:
    for pid in filter(None, map(instance.recall, names)):
        os.kill(pid, signal.SIGKILL if kill else signal.SIGTERM)
    for name in names:
        deadline = time.monotonic() + PATIENCE
        while instance.recall(name):
            if time.monotonic() > deadline:
                raise Failure(f"{name} has not ended after {PATIENCE} s")
            time.sleep(0.01)
