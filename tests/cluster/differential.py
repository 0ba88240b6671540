#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Random jobs with and without a request, on one controller in the same state.

A job without a request goes straight to cons_tres, so it shows what stock Slurm does. Wherever that
happens to keep a promise, the job with the request must do as well: start at once, be planned no
later, and preempt no more jobs. Runs inside a sandbox made by differential.bats.
"""

from __future__ import annotations

import argparse
import functools
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass

NODES, UNIT = 12, 4
BRIDGED = range(9, 13)  # on a fabric of their own, with GPUs in pairs
REQUESTS = ("ib", "ib-nvlink", "ib-nvlink", "ib-nvlink,within=unit", "auto")


@dataclass(frozen=True)
class Allocation:
    job: str
    gpus: dict[int, list[int]]  # by node


@dataclass(frozen=True)
class Plan:
    start: int
    nodes: list[int]


def run(*words: str) -> str:
    """All that a command prints."""
    times = dict(os.environ, SLURM_TIME_FORMAT="%s")
    done = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=times, check=False
    )
    return done.stdout


def numbers(ranges: str) -> list[int]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", ranges)
    return [n for first, last in spans for n in range(int(first), int(last or first) + 1)]


def allocate(words: list[str]) -> Allocation | None:
    """Now or not at all. The nodes never boot, so salloc is not waited for."""
    command = ["salloc", "--immediate", "--no-shell", *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as salloc:
        assert salloc.stderr
        grants = (re.search(r"Granted job allocation (\d+)", line) for line in salloc.stderr)
        granted = next((each for each in grants if each), None)
        salloc.kill()
    if not granted:
        if " is UP" not in run("scontrol", "ping"):
            sys.exit(f"slurmctld is gone after {' '.join(words)}")
        return None
    shown = run("scontrol", "--details", "show", "job", granted[1])
    rows = re.findall(r" Nodes=(\S+) CPU_IDs=.* GRES=(.*)", shown)
    gpus = {
        node: numbers("".join(re.findall(r"IDX:([-\d,]+)", gres)))
        for nodes, gres in rows
        for node in numbers(nodes)
    }
    return Allocation(granted[1], gpus)


def plan(words: list[str]) -> Plan | None:
    said = run("sbatch", "--test-only", "--wrap=true", *words)
    found = re.search(r"to start at (\d+) .* on nodes (\S+)", said)
    return Plan(int(found[1]), numbers(found[2])) if found else None


def running() -> set[str]:
    return set(run("squeue", "--noheader", "--format=%i").split())


def end(*jobs: str) -> None:
    if jobs:
        run("scancel", *jobs)
    deadline = time.monotonic() + 60
    while running() & set(jobs):
        if time.monotonic() > deadline:
            sys.exit(f"jobs {jobs} do not end")


def nodes_keep(request: str, nodes: list[int]) -> bool:
    if "within=unit" in request:
        return len({(node - 1) // UNIT for node in nodes}) == 1
    return len({node in BRIDGED for node in nodes}) == 1


def keeps(request: str, allocation: Allocation, words: list[str]) -> bool:
    """From the words of the manual. For `auto`, the most that it can mean."""
    # An exclusive job has all of a node's GPUs, whatever it asked for.
    whole = "--exclusive" in words
    joined = all(
        len({gpu // 2 for gpu in gpus}) <= 1 and not whole
        for node, gpus in allocation.gpus.items()
        if node in BRIDGED
    )
    return nodes_keep(request, list(allocation.gpus)) and (request == "ib" or joined)


def surely_keeps(request: str, nodes: list[int]) -> bool:
    """For nodes whose GPUs are not known."""
    return nodes_keep(request, nodes) and (request == "ib" or nodes[0] not in BRIDGED)


@functools.cache
def spreading_crashes_stock() -> bool:
    """These releases pass a null pointer for --spread-job with --gpus, in _eval_nodes_spread."""
    return re.search(r" 24\.(05|11)\.", run("sinfo", "--version")) is not None


def draw_job(chance: random.Random) -> list[str]:
    pick = chance.choice
    n, g = pick([1, 2, 2, 3, 4, 6]), pick([1, 2, 2, 3, 4, 6, 8])
    nodes = ["", f"-N{n}", f"-N{n}", f"-N{n}", f"-N{n}-{n + pick([1, 3])}"]
    tasks = ["", "", f"-n{n * pick([1, 2, 3, 4, 8])}", f"-n{2 * n + 1}"]
    tasks += [f"--ntasks-per-node={pick([1, 2, 4, 8])}"]
    gpus = [
        "",
        f"--gpus-per-node={g}",
        f"--gpus-per-node={g}",
        f"--gres=gpu:{g}",
        f"--gpus={g * n + pick([0, 0, 1])}",
        f"--gpus-per-task={pick([1, 2])}",
        f"--gpus-per-socket={pick([1, 2, 4])} --sockets-per-node={pick([1, 2])}",
        f"--gpus={g * n} --ntasks-per-gpu={pick([1, 2])}",
        f"--gpus={g * n} --gpus-per-task=1",
    ]
    others = [
        pick([f"-c{pick([2, 3, 4])}", f"--cpus-per-gpu={pick([1, 2])}"]),
        pick([f"--mem={pick([0, 8000, 50000])}", "--mem-per-cpu=6000", "--mem-per-gpu=8000"]),
        pick(["--exclusive", "--exclusive=user", "--oversubscribe"]),
        "--overcommit",
        "--spread-job",
        "--contiguous",
        "--use-min-nodes",
        "--switches=1",
        f"--mincpus={pick([2, 6])}",
        f"--ntasks-per-socket={pick([1, 2, 4])}",
        f"--gres-flags={pick(['enforce-binding', 'enforce-binding', 'disable-binding'])}",
        f"--cores-per-socket={pick([2, 4])}",
        f"--distribution={pick(['cyclic', 'block:block', 'plane=2'])}",
        pick([f"--nodelist=cloud{chance.randint(1, NODES):05}", "--exclude=cloud[00001-00008]"]),
    ]
    chosen = [pick(nodes), pick(tasks), pick(gpus), *chance.sample(others, pick([0, 1, 2, 2, 3]))]
    if "--spread-job" in chosen and spreading_crashes_stock():
        chosen.remove("--spread-job")
    return " ".join(["--time=30", *chosen]).split()


def draw_load(chance: random.Random, count: int, partitions: list[str]) -> list[list[str]]:
    """Jobs that each name their nodes, so that the same load can be started again."""
    pick, load = chance.choice, []
    for _ in range(count):
        first = chance.randint(1, NODES)
        last = min(NODES, first + pick([0, 0, 0, 1, 3]))
        kinds = [
            "--exclusive",
            f"--gpus-per-node={pick([1, 2, 4, 7])} -c{pick([1, 2, 4])} --mem=8000",
            "--ntasks-per-node=4 --distribution=block:block --mem=1000",  # one socket's cores
            f"--mem={pick([40000, 56000])}",
        ]
        words = f"--nodelist=cloud[{first:05}-{last:05}] -N{last - first + 1} {pick(kinds)}"
        minutes = chance.randrange(60, 1440, 60)
        load.append([*words.split(), f"--time={minutes}", f"--partition={pick(partitions)}"])
    return load


def start_load(load: list[list[str]]) -> list[str]:
    """The id of each job, or "" for one that had no room."""
    return [started.job if (started := allocate(words)) else "" for words in load]


class Tally:
    def __init__(self) -> None:
        self.compared: Counter[str] = Counter()
        self.faults = 0

    def judge(self, what: str, good: bool, words: list[str], seen: object) -> None:
        self.compared[what] += 1
        if not good:
            self.faults += 1
            print(f"{what}: {' '.join(words)}: {seen}", flush=True)


def compare_allocation(tally: Tally, request: str, words: list[str]) -> None:
    asked = [f"--fabric={request}", *words]
    stock = allocate(words)
    if stock:
        end(stock.job)
    said = run("sfabric", "explain", "--", *asked)
    ours = allocate(asked)
    if ours:
        end(ours.job)
    if stock and keeps(request, stock, words):
        tally.judge("allocation", ours is not None, asked, f"stock got {stock.gpus}\n{said}")
    if re.search("^free now", said, re.MULTILINE):
        tally.judge("explain", ours is not None, asked, said)
    if ours and request != "auto":
        # An exclusive job that asks for one GPU is promised no NVLink, though it has them all.
        by_nodes = "--exclusive" in words
        kept = nodes_keep(request, list(ours.gpus)) if by_nodes else keeps(request, ours, words)
        tally.judge("promise", kept, asked, ours.gpus)


def most_nodes(words: list[str]) -> int:
    limits = [numbers(word)[-1] for word in words if word.startswith("-N")]
    return min(limits, default=NODES)


def compare_plan(tally: Tally, request: str, words: list[str]) -> None:
    asked = [f"--fabric={request}", *words]
    stock = plan(words)
    if not stock or not surely_keeps(request, stock.nodes):
        return
    # 24.11 plans a job with --overcommit on more nodes than -N allows, if its GPUs need them.
    if len(stock.nodes) > most_nodes(words):
        return
    ours = plan(asked)
    in_time = ours is not None and ours.start <= max(stock.start, time.time())
    tally.judge("planned start", in_time, asked, f"stock {stock}, ours {ours}")


def preempt(load: list[list[str]], words: list[str]) -> tuple[list[int], Allocation | None]:
    """Starts the load and an urgent job. Returns its victims' places in the load, and the job."""
    jobs = start_load(load)
    urgent = ["--partition=urgent", *words]
    # Slurm preempts at the first try, and the job starts at the second.
    got = allocate(urgent) or allocate(urgent)
    left = running()
    end(*left)
    return [at for at, job in enumerate(jobs) if job and job not in left], got


def compare_victims(tally: Tally, request: str, words: list[str], load: list[list[str]]) -> None:
    asked = [f"--fabric={request}", *words]
    theirs, stock = preempt(load, words)
    if not stock or not theirs or not keeps(request, stock, words):
        return
    victims, ours = preempt(load, asked)

    def hits_production(places: list[int]) -> bool:
        return any("--partition=production" in load[at] for at in places)

    good = ours is not None and len(victims) <= len(theirs)
    good = good and hits_production(victims) <= hits_production(theirs)
    seen = f"stock took {[load[at] for at in theirs]}, ours {[load[at] for at in victims]} {ours}"
    tally.judge("victims", good, asked, seen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=0, help="to allocate and plan")
    parser.add_argument("--preemptions", type=int, default=0)
    options = parser.parse_args()
    chance, tally = random.Random(options.seed), Tally()
    for trial in range(options.jobs):
        if trial % 20 == 0:
            end(*running())
            start_load(draw_load(chance, (0, 8, 16, 30)[trial // 20 % 4], ["cloud"]))
        request, words = chance.choice(REQUESTS), draw_job(chance)
        compare_allocation(tally, request, words)
        compare_plan(tally, request, words)
    end(*running())
    for _ in range(options.preemptions):
        # The higher partition's jobs start first, so that no part of the load preempts another.
        load = draw_load(chance, 5, ["production"]) + draw_load(chance, 20, ["cloud"])
        size = f"-N{chance.choice([1, 2, 3, 4])} --gpus-per-node=8 --exclusive --time=30".split()
        words = chance.choice([size, size, draw_job(chance)])
        compare_victims(tally, chance.choice(REQUESTS), words, load)
    print(", ".join(f"{what} {count}" for what, count in sorted(tally.compared.items())))
    print(f"{tally.faults} differences")
    return 1 if tally.faults else 0


if __name__ == "__main__":
    sys.exit(main())
