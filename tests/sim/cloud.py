# SPDX-License-Identifier: GPL-2.0-or-later
"""A large cluster without slurmds, in which the controller still has a real one's work to do."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import driver
import fabric
import machine

UNIT, POD = 32, 8  # nodes and units, as in the sandbox's topology.conf
CORES = 128


def _names(count: int) -> str:
    return f"cloud[00001-{count:05}]"


def _hosts(count: int) -> Iterator[tuple[str, list[machine.Spec]]]:
    """Each node's name and InfiniBand ports. Serial number 1 is the live node's."""
    for number in range(1, count + 1):
        name = f"cloud{number:05}"
        yield name, _ports(machine.preset("hgx", name, 1 + number))


def _ports(spec: machine.Spec) -> list[machine.Spec]:
    return [port for port in spec["ports"] if port["link_layer"] == "InfiniBand"]


def publish(slurm: driver.Slurm, count: int) -> None:
    """Gives each node the summary that a live one published, with its own GUIDs, and scans."""
    extra = slurm.must("run", "sinfo", "--noheader", "--Node", "--nodes=a01", "-Oextra:8000")[0]
    model = json.dumps({"sfabric": json.loads(extra)["sfabric"]}, separators=(",", ":"))
    guids = [f"{port['guid']:x}" for port in _ports(machine.preset("hgx", "a01", 1))]
    if not all(guid in model for guid in guids):
        sys.exit(f"cannot find the GUIDs in {model}")
    hosts = []
    for name, ports in _hosts(count):
        summary = model
        for guid, port in zip(guids, ports):
            summary = summary.replace(guid, f"{port['guid']:x}")
        slurm.must("extra", name, summary)
        rails = [fabric.Port(p["guid"], p["device"]) for p in ports if p["role"] == "compute"]
        hosts.append(fabric.Host(name, rails))
    units = [hosts[at : at + UNIT] for at in range(0, count, UNIT)]
    pods = [units[at : at + POD] for at in range(0, len(units), POD)]
    dump = slurm.directory / "dumps/cloud.txt"
    # Joined rails would need core switches of more than 254 ports.
    dump.write_text(fabric.fat_tree("cloud", pods, "isolated", spines=4, uplinks=1).dump())
    slurm.must("run", "sfabric", "scan", "--save", "--force", f"--nodes={_names(count)}", dump)


def add_urgent_partition(count: int) -> None:
    """From the next restart on, jobs in `urgent` preempt those of the default partition."""
    driver.sandbox(
        "conf",
        "PreemptType=preempt/partition_prio",
        "PreemptMode=CANCEL",
        f"PartitionName=urgent Nodes={_names(count)} PriorityTier=9 MaxTime=INFINITE",
    )


def restart(slurm: driver.Slurm, ours: bool) -> None:
    slurm.restart(ours, metered=True)
    # Power saving makes one pass a second after the start, whatever its interval, and says nothing.
    # A node that it finds allocated would be of no more use.
    time.sleep(2)


@contextmanager
def cluster(count: int) -> Iterator[driver.Slurm]:
    """`count` powered-down nodes in the default partition. Call restart() before any job."""
    with driver.cluster("--nodes=a01", f"--cloud={count}", f"--fabric-conf={os.devnull}") as slurm:
        driver.sandbox(
            "conf",
            f"NodeName={_names(count)} CPUs={CORES} CoresPerSocket={CORES // 2}",
            "PrivateData=cloud",  # or Slurm 22.05 hides nodes that are powered down
            "PartitionName=gpu Default=NO",
            "PartitionName=cloud Default=YES",
            # Slurm prefers nodes that it has begun to power up, so it must never begin.
            "SlurmctldParameters=power_save_interval=60000,power_save_min_interval=60000",
        )
        path = slurm.directory / "etc/gres.conf"
        text = re.sub(r"(NodeName=cloud.*Cores=)0-3", r"\g<1>0-63", path.read_text())
        path.write_text(re.sub(r"(NodeName=cloud.*Cores=)4-7", r"\g<1>64-127", text))
        yield slurm
