#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# The installed sfabric(1), held against every command's --help.

load ../helper

setup() {
	page=$STAGE/share/man/man1/sfabric.1
}

# documented COMMAND: the tags in its section, as "-o, --output MAP".
documented() {
	sed -n "/^\.SS \"sfabric $1[ \"]/,/^\.S[SH] /p" "$page" | sed -n '/^\.T[PQ]/{n;p}' |
		sed -E 's/^\.BI? //; s/\\-/-/g; s/"//g; s/ +/ /g' | grep '^-' | sort
}

@test "each command has a section with exactly its options" {
	commands=$(sfabric --help | sed -n 's/^  \([a-z]*\)  *[A-Z].*/\1/p')
	assert_equal "$(grep -oP '^\.SS "sfabric \K\w+' "$page")" "$commands"
	for command in $commands; do
		assert_equal "$command: $(documented "$command")" "$command: $(sfabric "$command" --help |
			grep -oP '^ +\K(-\w, )?--(?!json|help)[a-z-]+( [A-Z][^ ]*)?' | sort)"
	done
}

@test "the page formats without a warning" {
	command -v groff >/dev/null || skip "groff is not installed"
	run -0 groff -man -ww -z -Tutf8 "$page"
	assert_empty "$output"
}
