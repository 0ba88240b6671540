# SPDX-License-Identifier: GPL-2.0-or-later
"""What each request promises on the sandbox's default cluster, by exhaustive search.

This is written from the manual and from the hardware that the sandbox simulates. It reads nothing
that the plugins or sfabric say. Where a promise can be read in two ways, a placement is faulted
only if it breaks both, and called free only if it keeps both: that is `strict`.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

CPUS = 8
RATE = 400


@dataclass(frozen=True)
class Model:
    gpu_type: str
    gib: int  # a GPU, rounded down
    generation: int
    groups: tuple[frozenset[int], ...]
    layer: str
    rails: tuple[str, ...]

    @property
    def gpus(self) -> frozenset[int]:
        return frozenset().union(*self.groups)


def _model(gpu: str, gib: int, generation: int, groups: str, layer: str, rails: str) -> Model:
    sets = tuple(frozenset(map(int, group)) for group in groups.split())
    return Model(gpu, gib, generation, sets, layer, tuple(f"mlx5_{n}" for n in rails.split()))


HGX = _model("h100", 79, 4, "01234567", "ib", "0 3 4 5 6 9 10 11")
BRIDGED = _model("a100-pcie", 80, 3, "02 13", "ib", "0")
PCIE = _model("l40s", 44, 0, "0 1 2 3", "", "")
NVL72 = _model("gb200", 185, 5, "0123", "roce", "0 1 2 3")


@dataclass(frozen=True)
class Node:
    name: str
    model: Model
    fabric: str
    unit: str
    domain: str = ""
    dead: frozenset[str] = frozenset()
    slow: frozenset[str] = frozenset()
    lame: frozenset[int] = frozenset()  # GPUs that lack an NVLink
    gpudirect: bool = True

    @property
    def healthy(self) -> frozenset[str]:
        return frozenset(self.model.rails) - self.dead - self.slow


# Each fabric is one pod.
NOMINAL = {
    f"{letter}{number:02}": Node(f"{letter}{number:02}", model, fabric, unit, domain)
    for letter, numbers, model, fabric, unit, domain in (
        ("a", range(1, 5), HGX, "first", "a-1", ""),
        ("a", range(5, 9), HGX, "first", "a-2", ""),
        ("b", range(1, 7), HGX, "second", "b", ""),
        ("p", range(1, 3), BRIDGED, "second", "p", ""),
        ("e", range(1, 3), PCIE, "", "e", ""),
        ("r", range(1, 5), NVL72, "roce", "r", "r"),
        ("s", range(1, 5), NVL72, "roce", "s", "s"),
    )
    for number in numbers
}

Hardware = Mapping[str, Node]


@dataclass(frozen=True)
class Job:
    kind: str = ""  # "" is no --fabric at all
    options: Mapping[str, str] = field(default_factory=dict)
    least: int = 1  # nodes
    most: int = 1
    each: int = 0  # GPUs on each node,
    total: int = 0  # or in all
    cpus: int = 1  # on each node
    gpu_type: str = ""
    whole: bool = False
    required: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Share:
    """What a job holds of a node, or what is free there."""

    gpus: frozenset[int]
    cpus: int


EMPTY = {name: Share(node.model.gpus, CPUS) for name, node in NOMINAL.items()}


def _network_faults(job: Job, nodes: Sequence[Node], strict: bool) -> Iterator[str]:
    layer = job.kind.split("-")[0]
    if any(not node.fabric or layer not in ("rdma", node.model.layer) for node in nodes):
        yield f"a node has no {layer}"
    if len({node.fabric for node in nodes}) > 1:
        yield "the nodes are on several fabrics"
    rails = int(job.options.get("rails", 0))
    if (strict or not rails) and len({len(node.model.rails) for node in nodes}) > 1:
        yield "the nodes have different numbers of rails"
    if not rails and any(node.dead or node.slow for node in nodes):
        yield "a node has a broken rail"
    if any(len(node.model.rails) - len(node.dead) < rails for node in nodes):
        yield "a node has too few rails"
    if strict and len(frozenset.intersection(*(node.healthy for node in nodes))) < rails:
        yield "the nodes have too few rails in common"
    if int(job.options.get("rate", 0)) > RATE:
        yield "the ports are too slow"
    if "rate" in job.options and any(len(node.healthy) < rails for node in nodes):
        yield "a port is too slow"
    if "gdr" in job.options and not all(node.gpudirect for node in nodes):
        yield "a node has no GPUDirect"
    if job.options.get("within") == "unit" and len({node.unit for node in nodes}) > 1:
        yield "the nodes are in several units"


def _spread_faults(job: Job, nodes: Sequence[Node], strict: bool) -> Iterator[str]:
    if len(nodes) == 1 and not (strict and job.most > 1):
        return
    if job.kind == "nvlink":
        if (job.each or job.total) and len({node.domain or node.name for node in nodes}) > 1:
            yield "the nodes are not in one NVLink domain"
    elif job.kind not in ("", "none"):
        yield from _network_faults(job, nodes, strict)
    sizes = Counter(node.domain or node.unit for node in nodes).values()
    if any(size % int(job.options.get("segment", 1)) for size in sizes):
        yield "a segment is split"


def _needs_nvlink(job: Job) -> bool:
    return job.kind.endswith("nvlink") and (job.total or job.each * job.most) > 1


def _gpu_faults(job: Job, node: Node, gpus: frozenset[int], strict: bool) -> Iterator[str]:
    if not _needs_nvlink(job):
        return
    group = next((group for group in node.model.groups if gpus <= group), None)
    if group is None:
        yield f"GPUs {sorted(gpus)} of {node.name} are not in one NVLink group"
    elif int(job.options.get("pool", "0G")[:-1]) > node.model.gib * len(gpus if strict else group):
        yield f"the group of {node.name} has too little memory"
    if node.lame if strict else (node.lame & gpus and len(gpus) > 1):
        yield f"{node.name} has a broken NVLink"
    if node.model.generation < int(job.options.get("gen", 0)):
        yield f"the NVLink of {node.name} is too old"


def faults(job: Job, held: Mapping[str, Share], hardware: Hardware) -> list[str]:
    """How a running job breaks its request."""
    nodes = [hardware[name] for name in held]
    found = list(_spread_faults(job, nodes, strict=False))
    for node in nodes:
        found += _gpu_faults(job, node, held[node.name].gpus, strict=False)
    counts = [len(share.gpus) for share in held.values()]
    if not job.least <= len(nodes) <= job.most or min(counts) < job.each or sum(counts) < job.total:
        found.append("it has the wrong number of nodes or GPUs")
    if job.required - set(held) or job.excluded & set(held):
        found.append("it ignores --nodelist or --exclude")
    return found


def _capacity(job: Job, node: Node, free: Share, strict: bool) -> int:
    """The most GPUs that the job could have on a node, or -1 if it cannot use the node."""
    if node.name in job.excluded or job.gpu_type not in ("", node.model.gpu_type):
        return -1
    if free.cpus < job.cpus or (job.whole and free != EMPTY[node.name]):
        return -1
    sets = [free.gpus]
    if _needs_nvlink(job) and not (job.whole and strict):
        sets = [free.gpus & group for group in node.model.groups]
    need = job.each or min(job.total, 1)
    fitting = (
        len(gpus)
        for gpus in sets
        if len(gpus) >= need
        and not any(_gpu_faults(job, node, gpus, strict))
        and not any(_gpu_faults(job, node, frozenset(sorted(gpus)[:need]), strict))
    )
    return max(fitting, default=-1)


def find(job: Job, hardware: Hardware, free: Mapping[str, Share], strict: bool) -> list[str]:
    """Any nodes on which the job would keep its request, or none."""
    room = {name: _capacity(job, node, free[name], strict) for name, node in hardware.items()}
    if any(room[name] < 0 for name in job.required):
        return []
    required = [hardware[name] for name in sorted(job.required)]
    others = [node for node in hardware.values() if room[node.name] >= 0 and node not in required]
    others.sort(key=lambda node: -room[node.name])
    # No promise about several nodes reaches beyond a fabric, so that bounds the search.
    pools = [[node for node in others if node.fabric == each] for each in {"first", "second", "roce"}]
    for count in range(max(job.least, len(required)), min(job.most, job.total or job.most) + 1):
        more = count - len(required)
        choices = [others[:more], *([node] for node in others if more == 1)]
        for chosen in itertools.chain(choices, *(itertools.combinations(p, more) for p in pools)):
            nodes = [*required, *chosen]
            if len(nodes) == count and sum(room[node.name] for node in nodes) >= job.total:
                if not any(_spread_faults(job, nodes, strict)):
                    return sorted(node.name for node in nodes)
    return []


def resolve(job: Job, strict: bool) -> Job:
    """Turns `auto` into the first kind that the cluster could ever give."""
    if job.kind != "auto":
        return job
    kinds = (replace(job, kind=kind) for kind in ("rdma-nvlink", "rdma"))
    return next((one for one in kinds if find(one, NOMINAL, EMPTY, strict)), replace(job, kind=""))
