# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds `sfabric probe` against the counts in a corpus's MANIFEST.tsv."""

import csv
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

Facts = dict[str, Any]


def devices(names: list[str], separator: str) -> str:
    return separator.join(name.removesuffix(":1") for name in names) or "-"


def tally(values: list[Any]) -> str:
    return "{" + ",".join(f"{key}:{n}" for key, n in sorted(Counter(values).items())) + "}"


def nearest(facts: Facts, words: dict[str, str]) -> str:
    ports = {port["name"]: port for port in facts["ports"]}
    found = []
    for gpu in facts["gpus"] if ports else []:
        distance = ports[gpu["nearest_ports"][0]]["gpu_distances"][gpu["index"]]
        found.append(f"{gpu['index']}:{words.get(distance, distance)}="
                     + devices(gpu["nearest_ports"], "+"))
    return " ".join(found) or "-"


def matrix(facts: Facts) -> list[str]:
    links = sorted({n for gpu in facts["gpus"] for n in gpu["links"] if n})
    groups = facts["nvlink_groups"]
    return [
        f"gpus={len(facts['gpus'])}",
        "nvlink_groups=" + "|".join(",".join(map(str, group)) for group in groups),
        f"all_pairs_nvlink={len(groups) == 1 and facts['nvlink_group_details'][0]['full']}",
        "links=" + (",".join(f"NV{n}" for n in links) or "-"),
        "nics=" + devices([port["name"] for port in facts["ports"]], ","),
        "nearest=" + nearest(facts, {}),
    ]


def ibstat(facts: Facts) -> list[str]:
    ports = facts["ports"]
    return [
        f"cas={len(ports)}",
        "state=" + tally([port["state"].title() for port in ports]),
        "layer=" + tally([port["link_layer"] for port in ports]),
        "sm_lid=" + tally([port["sm_lid"] or 0 for port in ports]),
    ]


def xml(facts: Facts) -> list[str]:
    ancestors = {"PIX": "Bridge", "PXB": "Bridge", "PHB": "Bridge", "NODE": "NUMANode"}
    return [
        f"nvidia_gpus={len(facts['gpus'])}",
        f"NVLinkBandwidth={facts['known']['nvlink']}",
        "rdma=" + devices([port["name"] for port in facts["ports"]], ","),
        "nearest(common ancestor)=" + nearest(facts, ancestors),
    ]


def sysfs(facts: Facts) -> list[str]:
    ports = facts["ports"]
    return [f"devices={len({port['name'].split(':')[0] for port in ports})}"] + [
        f"{port['name']} {4 if port['active'] else 1}: {port['state'].upper()}|"
        f"{port['link_layer']}|{port['gbps']} Gb/sec ({port['width']}X"
        for port in ports
    ]


def main() -> None:
    corpus = Path(sys.argv[1])
    readers = {"topo-m": matrix, "ibstat": ibstat, "hwloc-xml": xml, "sysfs": sysfs}
    with open(corpus / "MANIFEST.tsv", encoding="utf-8") as manifest:
        rows = [row for row in csv.DictReader(manifest, delimiter="\t")
                if row["file"].split("/")[0] in readers]
    for row in rows:
        probe = subprocess.run(["sfabric", "probe", "--json", "--from", corpus / row["file"]],
                               capture_output=True, text=True, check=False)
        if probe.returncode:
            sys.exit(probe.stderr)
        for count in readers[row["file"].split("/")[0]](json.loads(probe.stdout)):
            if not re.search(rf"(^| ){re.escape(count)}($|[; )])", row["counted"]):
                sys.exit(f"{row['file']}: {count} is not in {row['counted']}")
    print(len(rows), "files agree")


if __name__ == "__main__":
    main()
