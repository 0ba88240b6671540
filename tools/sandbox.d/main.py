# SPDX-License-Identifier: GPL-2.0-or-later
"""What tools/sandbox runs, as: main.py BUILD-DIRECTORY COMMAND...

Tests call `run` by the thousand, so it is done here, without importing the rest.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:0] = [HERE, os.path.join(HERE, "..", "..", "tests", "sim")]

import linux
import tmp
from instance import Instance, become

RUN_USAGE = "usage: tools/sandbox run [--node NODE] [--user USER] [--] COMMAND..."


def run(instance: Instance, words: list[str]) -> int:
    options = {"--node": "", "--user": ""}
    while len(words) > 1 and words[0] in options:
        options[words[0]], words = words[1], words[2:]
    if words[:1] in (["--help"], ["-h"]):
        print(RUN_USAGE)
        return 0
    if words[:1] == ["--"]:
        words = words[1:]
    if not words or not words[0] or words[0].startswith("-"):
        raise linux.Failure(RUN_USAGE)

    def inside() -> int:
        tmp.share_named(instance)
        environment = instance.user_environment(options["--node"])
        if options["--node"]:
            instance.join_node(options["--node"])
        if options["--user"]:
            become(options["--user"], environment)
        return linux.execute(words, environment)

    return instance.call_inside(inside)


def main() -> int | None:
    instance, arguments = Instance(sys.argv[1]), sys.argv[2:]
    if arguments[:1] == ["run"]:
        return run(instance, arguments[1:])

    import commands

    # Other users of a sandbox must be able to read its configuration.
    os.umask(0o022)
    return commands.dispatch(instance, arguments)


if __name__ == "__main__":
    sys.exit(linux.report(main))
