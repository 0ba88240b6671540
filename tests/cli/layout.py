#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""usage: layout.py RULE TOP

Prints each place where the sources under TOP break a rule of the layout, and then exits with 1.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

FOLDERS = ("plugin", "tools/sfabric")

# What a target may include beyond what it links with. The two libraries of plugin/slurm call into
# the process that loads them, so they have no libarrows line. The controller's plugins need only a
# header of libsfapi.
ALSO = {
    "libsfapi_la": "$(node_side_libs) $(common_libs)",
    "libsfslurm_la": "libsfapi.la $(controller_archives)",
    "select_cons_tres_fabric_la": "libsfapi.la",
    "job_submit_fabric_la": "libsfapi.la",
}


class Build:
    """The variables of the local.am files. A target is named as automake does: libsfutil_la."""

    def __init__(self, top: Path) -> None:
        self.variables: dict[str, str] = defaultdict(str)
        for folder in FOLDERS:
            for path in (top / folder).rglob("local.am"):
                text = path.read_text().replace("\\\n", " ")
                for name, value in re.findall(r"^(\w+) *\+?=(.*)", text, re.MULTILINE):
                    self.variables[name] += " " + value

    def words(self, text: str) -> Iterator[str]:
        for word in text.split():
            if word.startswith("$("):
                yield from self.words(self.variables.get(word[2:-1], ""))
            else:
                yield word

    def libraries(self, text: str) -> set[str]:
        return {word.replace(".", "_") for word in self.words(text) if word.endswith(".la")}

    def target_of_files(self) -> dict[str, str]:
        targets = {}
        for name, value in self.variables.items():
            if name.endswith("_SOURCES"):
                for file in self.words(value):
                    targets[file] = name.removesuffix("_SOURCES")
        return targets

    def linked_with(self, target: str) -> set[str]:
        direct = self.libraries(f"$({target}_LIBADD) $({target}_LDADD)")
        return direct.union(*map(self.linked_with, direct))

    def may_use(self, target: str) -> set[str]:
        """Itself, what its libarrows line names, and what it is linked with."""
        arrows = f"libarrows_{target.removeprefix('libsf')}"
        also = self.libraries(ALSO.get(target, ""))
        return {target} | self.linked_with(arrows) | self.linked_with(target) | also


def sources(top: Path) -> dict[str, str]:
    """The text of each C file, by its path."""
    paths = sorted(path for folder in FOLDERS for path in (top / folder).rglob("*.[ch]"))
    if not paths:
        sys.exit(f"{top} has no sources")
    return {str(path.relative_to(top)): path.read_text() for path in paths}


def includes(top: Path) -> Iterator[tuple[str, str]]:
    """Each file with each of our headers that it includes, however the path is spelt."""
    files = sources(top)
    for file, text in files.items():
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            for path in (top / file).parent / name, top / name:
                if path.is_file():
                    yield file, str(path.resolve().relative_to(top))
                    break


def arrows(top: Path) -> Iterator[str]:
    build = Build(top)
    target_of = build.target_of_files()
    for file in sources(top):
        if file not in target_of:
            yield f"{file} is in no local.am"
    for file, header in includes(top):
        if file in target_of and target_of.get(header) not in build.may_use(target_of[file]):
            yield f"{file} may not include {header}"


def cycles(top: Path, part_of: Callable[[str], str]) -> Iterator[str]:
    used_by: dict[str, set[str]] = defaultdict(set)
    for file, header in includes(top):
        if part_of(file) != part_of(header):
            used_by[part_of(header)].add(part_of(file))
    while True:
        try:
            graphlib.TopologicalSorter({part: sorted(used_by[part]) for part in used_by}).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1]
        yield " -> ".join(cycle)
        used_by[cycle[1]].remove(cycle[0])


def folder_cycles(top: Path) -> Iterator[str]:
    return cycles(top, lambda file: str(Path(file).parent))


def file_cycles(top: Path) -> Iterator[str]:
    """A source and the header of the same name count as one."""
    return cycles(top, lambda file: str(Path(file).with_suffix("")))


def defined_twice(top: Path, pattern: str) -> Iterator[str]:
    files_of: dict[str, list[str]] = defaultdict(list)
    for file, text in sources(top).items():
        for name in set(re.findall(pattern, text, re.MULTILINE)):
            files_of[name].append(file)
    for name, files in sorted(files_of.items()):
        if len(files) > 1:
            yield f"{name} is defined in {' and '.join(files)}"


def tags(top: Path) -> Iterator[str]:
    """Structs, unions and enums share one name space. One without the prefix is local to a file."""
    return defined_twice(top, r"\b(?:struct|union|enum)\s+(sf_\w+)\s*\{")


def guards(top: Path) -> Iterator[str]:
    return defined_twice(top, r"^#ifndef (\w+)\n#define \1$")


RULES = {rule.__name__: rule for rule in (arrows, folder_cycles, file_cycles, tags, guards)}


def main() -> int:
    if len(sys.argv) != 3 or sys.argv[1] not in RULES:
        print(__doc__, "The rules are", ", ".join(RULES), file=sys.stderr)
        return 2
    faults = list(RULES[sys.argv[1]](Path(sys.argv[2]).resolve()))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
