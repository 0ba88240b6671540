# SPDX-License-Identifier: GPL-2.0-or-later
"""The network: a veth pair from each interface of a node to the controller, which routes.

All ends have one MAC address and no ARP. That needs no bridge, which holds only 1,024 ports, and
does not fill the machine's one neighbour table.
"""

from __future__ import annotations

import binascii
import ipaddress
import subprocess
from typing import NamedTuple

import linux
import machine
from config import CONTROLLER_ADDRESS
from instance import SYSTEM_PATH
from linux import Failure

LINK = "address 02:00:00:00:00:01 arp off"


class Interface(NamedTuple):
    name: str
    number: int  # fixed, so that an interface which is made anew keeps its place in the list
    peer: str
    address: str
    up: bool
    gateway: bool


def interfaces(spec: machine.Spec) -> list[Interface]:
    """Those that have an address. The first is the one that Slurm uses."""
    rows = [each for each in spec["interfaces"] if each["kind"] != "loopback"]
    rows += [
        {**port, "name": port["netdev"], "up": port["state"] == "ACTIVE"} for port in spec["ports"]
    ]
    found: dict[str, Interface] = {}
    for row in rows:
        if row["name"] and row["address"]:
            peer = f"n{spec['serial']}-{binascii.crc32(row['name'].encode()):08x}"
            gateway = bool(row.get("gateway")) or not found
            found.setdefault(
                row["name"],
                Interface(row["name"], len(found) + 2, peer, row["address"], row["up"], gateway),
            )
    return list(found.values())


def address(spec: machine.Spec) -> str:
    return interfaces(spec)[0].address.partition("/")[0]


def _ip(lines: list[str]) -> None:
    done = subprocess.run(
        ["ip", "-batch", "-"],
        input="".join(f"{line}\n" for line in lines),
        env={"PATH": SYSTEM_PATH},
        preexec_fn=linux.keep_net_admin,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise Failure(f"cannot set up the sandbox's network: {done.stderr.strip()}")


def _allow_any_return_path() -> None:
    for scope in "all", "default":
        linux.write(f"/proc/sys/net/ipv4/conf/{scope}/rp_filter", "0")


def start_controller() -> None:
    _allow_any_return_path()
    linux.write("/proc/sys/net/ipv4/ip_forward", "1")
    _ip(["link set lo up", f"address add {CONTROLLER_ADDRESS}/32 dev lo"])


def configure_node(new: list[Interface], old: list[Interface]) -> None:
    """In a node's namespace. Process 1 is in the controller's."""
    _allow_any_return_path()
    lines = ["link set lo up", *(f"link delete {each.name}" for each in old if each not in new)]
    for each in new:
        if each in old:
            continue
        lines += [
            f"link add name {each.name} index {each.number} {LINK} type veth"
            f" peer name {each.peer} netns 1",
            f"address add {each.address} dev {each.name}",
        ]
        if each.up:
            lines.append(f"link set {each.name} up")
        if each.up and each.gateway:
            router = ipaddress.ip_interface(each.address).network[1]
            lines.append(f"route replace default via {router} dev {each.name} metric {each.number}")
    _ip(lines)


def route_to(ends: list[Interface]) -> None:
    """In the controller's namespace."""
    lines = []
    for each in ends:
        lines.append(f"link set {each.peer} {LINK} up")
        lines.append(f"route replace {each.address.partition('/')[0]} dev {each.peer}")
    _ip(lines)
