#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Generates InfiniBand fabrics as `ibnetdiscover` prints them. ibsim loads the default form.

As a module:

    hosts = [Host("a01", [Port(0x1001, "mlx5_0"), Port(0x1002, "mlx5_3")]), ...]
    text = fat_tree("compute", [[hosts[:4], hosts[4:]]]).dump()    # one pod of two units
"""

from __future__ import annotations

import argparse
import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

RATES = {40: "4xQDR", 56: "4xFDR", 100: "4xEDR", 200: "4xHDR", 400: "4xNDR", 800: "4xXDR"}
SHAPES = ("rail", "plain", "isolated", "director")
UNNAMED = "MT4129 ConnectX7   Mellanox Technologies"
AGGREGATION = "Mellanox Technologies Aggregation Node"


@dataclass
class Port:
    guid: int
    device: str
    gbps: int = 400


@dataclass
class Host:
    name: str
    ports: list[Port]  # in rail order


@dataclass(eq=False)
class Device:
    """A switch, or an adapter with one port."""

    guid: int
    description: str
    is_switch: bool
    lid: int
    chassis: int = 0
    size: int = 0
    links: dict[int, tuple[Device, int, str]] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """Its name in a dump, in SIM_HOST and on ibsim's console."""
        return f"{'S' if self.is_switch else 'H'}-{self.guid:016x}"


class Fabric:
    """Switches and adapters. The name only keeps the switch GUIDs of two fabrics apart."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.switches: dict[str, Device] = {}
        self.adapters: dict[tuple[str, int], Device] = {}  # by host and rail

    def _lid(self) -> int:
        return (len(self.switches) + len(self.adapters)) % 0xBFFF + 1

    def switch(self, name: str, chassis: str = "") -> Device:
        """The switch of that name, or that board of a director, made on first use."""
        key = f"{chassis}{name}"
        if key not in self.switches:
            base = 0xFC << 56 | zlib.crc32(self.name.encode()) << 24
            label = f"{chassis}:MCS8500/{name}" if chassis else f"{name}:MQM9700"
            made = Device(
                base + 16 * len(self.switches), f"MF0;{self.name}-{label}/U1", True, self._lid()
            )
            made.chassis = base + 16 * zlib.crc32(chassis.encode()) % 2**24 + 1 if chassis else 0
            self.switches[key] = made
        return self.switches[key]

    def attach(self, host: Host, rail: int, switch: Device) -> None:
        port = host.ports[rail]
        adapter = Device(port.guid, f"{host.name} {port.device}", False, self._lid())
        self.adapters[host.name, rail] = adapter
        self.link(switch, adapter, RATES[port.gbps])

    @staticmethod
    def link(one: Device, other: Device, rate: str) -> None:
        one.size += 1
        other.size += 1
        if max(one.size, other.size) > 254:
            raise ValueError("a switch has at most 254 ports")
        one.links[one.size] = (other, other.size, rate)
        other.links[other.size] = (one, one.size, rate)

    def add_aggregation_nodes(self, rate: str) -> None:
        for name, switch in self.switches.items():
            node = Device(switch.guid + 8, AGGREGATION, False, self._lid())
            self.adapters[name, -1] = node
            self.link(switch, node, rate)

    def unplug(self, host: str, rail: int) -> None:
        switch, number, _ = self.adapters.pop((host, rail)).links[1]
        del switch.links[number]

    def slow(self, host: str, rail: int, rate: str) -> None:
        adapter = self.adapters[host, rail]
        switch, number, _ = adapter.links[1]
        adapter.links[1] = (switch, number, rate)
        switch.links[number] = (adapter, 1, rate)

    def swap(self, first: tuple[str, int], second: tuple[str, int]) -> None:
        one, other = self.adapters[first], self.adapters[second]
        one.links, other.links = other.links, one.links
        for adapter in one, other:
            switch, number, rate = adapter.links[1]
            switch.links[number] = (adapter, 1, rate)

    def describe(self, host: str, description: str = UNNAMED) -> None:
        for (name, _), adapter in self.adapters.items():
            if name == host:
                adapter.description = description

    def dump(self, form: str = "default") -> str:
        """The text of `ibnetdiscover`; the forms "grouped" and "ports" are its -g and -p."""
        devices = [*self.switches.values(), *reversed(self.adapters.values())]
        if form == "ports":
            return "".join(line for device in devices for line in _port_lines(device))
        origin = f"{devices[-1].guid:016x}"
        parts = [
            "#\n# Topology file: generated on Mon Jan  5 12:00:00 2026\n#\n",
            f"# Initiated from node {origin} port {origin}\n",
            "\nNon-Chassis Nodes\n" if form == "grouped" else "",
        ]
        parts += (line for device in devices for line in _record(device, form == "grouped"))
        return "".join(parts)


def _record(device: Device, grouped: bool) -> Iterator[str]:
    guid = device.guid
    model = 0xD2F2 if device.is_switch else 0xCF09 if device.description == AGGREGATION else 0x1021
    yield f"\nvendid=0x2c9\ndevid={model:#x}\nsysimgguid={device.chassis or guid:#x}\n"
    if device.is_switch:
        yield f"switchguid={guid:#x}({guid:x})" + ("\t# \n" if grouped else "\n")
        yield f'Switch\t{device.size} "{device.id}"\t\t# "{device.description}"'
        yield f" enhanced port 0 lid {device.lid} lmc 0\n"
    else:
        yield f'caguid={guid:#x}\nCa\t1 "{device.id}"\t\t# "{device.description}"\n'
    for number, (peer, peer_number, rate) in sorted(device.links.items()):
        near = "" if device.is_switch else f"({guid:x}) "
        far = "" if peer.is_switch else f"({peer.guid:x}) "
        lid = "" if device.is_switch else f"lid {device.lid} lmc 0 "
        yield (
            f'[{number}]{near}\t"{peer.id}"[{peer_number}]{far}\t\t'
            f'# {lid}"{peer.description}" lid {peer.lid} {rate}\n'
        )


def _port_lines(device: Device) -> Iterator[str]:
    def end(which: Device, number: int) -> str:
        return f"{'SW' if which.is_switch else 'CA'} {which.lid:5} {number:2} {which.guid:#018x}"

    for number in range(device.size, 0, -1):
        if number not in device.links:
            yield f"{end(device, number)} 4x ???{'':36}'{device.description}'\n"
            continue
        peer, peer_number, rate = device.links[number]
        yield (
            f"{end(device, number)} {rate.replace('x', 'x ')} - {end(peer, peer_number)}"
            f" ( '{device.description}' - '{peer.description}' )\n"
        )


def fat_tree(
    name: str,
    pods: Sequence[Sequence[Sequence[Host]]],
    shape: str = "rail",
    spines: int = 2,
    uplinks: int = 0,
) -> Fabric:
    """Cables pods of units of hosts. A host may have fewer ports than others in its unit.

    rail      a leaf for each rail of a unit; with several pods, rails meet only at the cores
    plain     one leaf for all the ports of a unit
    isolated  as rail, but each rail is a subnet of its own
    director  a chassis for each pod, with a line board for each unit

    Each leaf has `uplinks` links to each of its `spines`; 0 means enough not to block.
    """
    fabric = Fabric(name)
    rate = RATES[max(p.gbps for pod in pods for unit in pod for h in unit for p in h.ports)]
    for p, pod in enumerate(pods):
        chassis = f"director{p}" if shape == "director" else ""
        planes: dict[Device, int] = {}
        for u, unit in enumerate(pod):
            for host in unit:
                for rail in range(len(host.ports)):
                    plane = rail if shape in ("rail", "isolated") else 0
                    leaf = fabric.switch(f"L{u:02}" if chassis else f"leaf{p}-{u}-{plane}", chassis)
                    planes[leaf] = plane if shape == "isolated" or len(pods) > 1 else 0
                    fabric.attach(host, rail, leaf)
        cores: dict[Device, str] = {}
        for leaf, plane in planes.items():
            count = uplinks or -(-leaf.size // spines)
            for s in range(spines):
                spine = fabric.switch(f"S{s:02}" if chassis else f"spine{p}-{plane}-{s}", chassis)
                cores[spine] = f"core{plane if shape == 'isolated' else 0}-{s}"
                for _ in range(count):
                    fabric.link(leaf, spine, rate)
        for spine, core in cores.items() if len(pods) > 1 else ():
            for c in range(spines):
                fabric.link(spine, fabric.switch(f"{core}-{c}"), rate)
    return fabric


def _cable(text: str) -> tuple[str, int]:
    host, rail = text.split(":")
    return host, int(rail)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Print a generated InfiniBand fabric.")
    add = parser.add_argument
    add("--name", default="fabric", help="fabrics of different names share no GUID")
    add("--hosts", type=int, default=16)
    add("--prefix", default="gpu", help="hosts are PREFIX0001 and up")
    add("--first", type=int, default=1, help="the number of the first host")
    add("--rails", type=int, default=8)
    add("--gbps", type=int, default=200, choices=RATES, help="ibsim 0.10 knows up to 200")
    add("--unit", type=int, default=8, help="hosts in a unit")
    add("--pod", type=int, default=16, help="units in a pod")
    add("--spines", type=int, default=2)
    add("--uplinks", type=int, default=0, help="links from a leaf to each spine")
    add("--shape", choices=SHAPES, default="rail")
    add("--sharp", action="store_true", help="an aggregation node on each switch")
    add("--form", choices=("default", "grouped", "ports", "guids"), default="default")
    add("--unplug", action="append", default=[], type=_cable, metavar="HOST:RAIL")
    add("--slow", action="append", default=[], nargs=2, metavar=("HOST:RAIL", "1xHDR"))
    add("--swap", action="append", default=[], nargs=2, type=_cable, metavar="HOST:RAIL")
    add("--unnamed", action="append", default=[], metavar="HOST")
    return parser.parse_args()


def main() -> None:
    args = _arguments()
    base = 0xA0 << 56 | zlib.crc32(args.name.encode()) << 24
    hosts = [
        Host(
            f"{args.prefix}{n:04}",
            [Port(base + 64 * n + r, f"mlx5_{r}", args.gbps) for r in range(args.rails)],
        )
        for n in range(args.first, args.first + args.hosts)
    ]
    if args.form == "guids":
        sys.stdout.writelines(f"{h.name}: {p.guid:#x}\n" for h in hosts for p in h.ports)
        return
    units = [hosts[i : i + args.unit] for i in range(0, len(hosts), args.unit)]
    pods = [units[i : i + args.pod] for i in range(0, len(units), args.pod)]
    fabric = fat_tree(args.name, pods, args.shape, args.spines, args.uplinks)
    if args.sharp:
        fabric.add_aggregation_nodes(RATES[args.gbps])
    for first, second in args.swap:
        fabric.swap(first, second)
    for cable, rate in args.slow:
        fabric.slow(*_cable(cable), rate)
    for cable in args.unplug:
        fabric.unplug(*cable)
    for host in args.unnamed:
        fabric.describe(host)
    sys.stdout.write(fabric.dump(args.form))


if __name__ == "__main__":
    main()
