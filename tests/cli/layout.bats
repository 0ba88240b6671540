# SPDX-License-Identifier: GPL-2.0-or-later
# The rules of the source tree. Each holds for the tree, and fails for a copy that breaks it.
# `make check` holds calls to the same arrows as these tests hold #include lines.
load ../helper

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir tools
	cp -r "$TOP/plugin" .
	cp -r "$TOP/tools/sfabric" tools/
}

# holds RULE
holds() {
	"$BATS_TEST_DIRNAME/layout.py" "$1" "$TOP"
}

# broken RULE: in the copy. Sets $output.
broken() {
	run -1 "$BATS_TEST_DIRNAME/layout.py" "$1" .
}

# add_include FILE HEADER
add_include() {
	echo "#include \"$2\"" >>"$1"
}

@test "each file includes only what its local.am lets it link with" {
	holds arrows
}

@test "an include against the arrows is found, as is a file that no local.am lists" {
	while read -r file header; do
		add_include "$file" "$header"
		broken arrows
		assert_contains "$output" "$file may not include $header"
	done <<-END
		plugin/core/util/text.c plugin/core/config/request.h
		plugin/core/cluster/cluster.c plugin/core/node/facts.h
		plugin/core/node/facts.c plugin/core/cluster/cluster.h
		plugin/slurm/cache.c plugin/select/stock.h
		plugin/select/select.c plugin/core/node/facts.h
		plugin/spank/step.c plugin/slurm/cache.h
		tools/sfabric/scan/scan.c tools/sfabric/probe/probe.h
	END
	add_include plugin/core/util/file.c ../format/map.h
	touch plugin/core/util/stray.h
	broken arrows
	assert_contains "$output" 'plugin/core/util/file.c may not include plugin/core/format/map.h'
	assert_contains "$output" 'plugin/core/util/stray.h is in no local.am'
}

@test "no folders include each other in a cycle" {
	holds folder_cycles
}

@test "a cycle of three folders is found" {
	mkdir plugin/{a,b,c}
	touch plugin/{a,b,c}/api.h
	add_include plugin/a/code.c plugin/b/api.h
	add_include plugin/b/code.c plugin/c/api.h
	add_include plugin/c/code.c plugin/a/api.h
	broken folder_cycles
	assert_contains "$output" 'plugin/a -> plugin/b'
}

@test "no files include each other in a cycle" {
	holds file_cycles
}

@test "two sources that include each other's header are found" {
	touch plugin/{a,b}.h
	add_include plugin/a.c plugin/b.h
	add_include plugin/b.c plugin/a.h
	broken file_cycles
	assert_contains "$output" 'plugin/a -> plugin/b'
}

@test "no public tag of a struct, union or enum is defined twice" {
	holds tags
}

@test "a tag that is defined twice is found" {
	echo 'enum sf_text { SF_PLAIN };' >tools/sfabric/twice.h
	broken tags
	assert_contains "$output" 'sf_text is defined in plugin/core/util/text.h and tools/sfabric/twice.h'
}

@test "no include guard is defined twice" {
	holds guards
}

@test "an include guard that is defined twice is found" {
	cp plugin/core/util/text.h tools/sfabric/twice.h
	broken guards
	assert_contains "$output" 'is defined in plugin/core/util/text.h and tools/sfabric/twice.h'
}
