#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# sfabric scan on dumps of real clusters.

load ../helper
load scan

@test "Selene has the expected pods and units, and its second dump is storage" {
	need_corpus
	cd "$CORPUS/ibnetdiscover"
	table='"\n".join("\t".join([u["pod"][3:], u["name"][1:], ",".join(u["nodes"])]) for u in m["fabrics"][0]["units"])'
	assert_equal "$(sfabric scan --json --nodes 'luna-[0001-0999]' selene-compute.txt | query "$table")" \
		"$(tail -n +2 selene-compute.expected.tsv)"
	assert_equal "$(roles selene-storage.txt selene-compute.txt)" "ib0:compute:8 ib1:storage:2"
	assert_silent faults selene-compute.txt selene-storage.txt
}

@test "the NDR pod has a unit without one leaf, and a host with two cables crossed" {
	need_corpus
	found=$(faults "$CORPUS/ibnetdiscover/ndr-dgx-topograph.txt" | tr ' ' '\n' | sed 's/-c[0-9]*:dead/:dead/' | uniq -c | xargs)
	assert_equal "$found" "10 a05-p1-dgx-01:dead-link 2 b08-p1-dgx-08-c01:miscabled"
}

@test "each dump gives its counted values" {
	need_corpus
	ours='"switches={switches} cas={ports} aggregation={aggregation_nodes} unnamed={unnamed_ports} hosts={hosts} links={links} components={subnets}".format(**m["seen"])'
	checked=0
	while IFS=$'\t' read -r file _ _ _ _ _ counted; do
		case $file in
		*/topograph-bad.txt) refused "the dump has no links" sfabric scan "$CORPUS/$file" ;;
		# This edited excerpt has one adapter under two switches. It counts where it is first seen.
		*/exporter-test2.txt) assert_equal "$(units "$CORPUS/$file")" "pod0 u0 worker20" ;;
		*)
			sfabric scan --json "$CORPUS/$file" >out
			seen=$(query "$ours" <out)
			assert_contains "$counted" "$seen "
			assert_contains "$counted" "leaf_groups=$(query 'sum(len(f["units"]) for f in m["fabrics"])' <out) "
			;;
		esac
		checked=$((checked + 1))
	done < <(grep '^ibnetdiscover' "$CORPUS/MANIFEST.tsv")
	((checked > 0))
}

@test "each topology file gives its counted values" {
	need_corpus
	ours='"switches_or_blocks={switches} nodes={ports} ".format(**m["seen"])'
	cd "$CORPUS/topology-conf"
	for file in *.conf; do
		assert_contains "$(grep "^topology-conf/$file" ../MANIFEST.tsv)" \
			"$(sfabric scan --json "$file" azure-nodes-guids.txt | query "$ours")"
	done
}

@test "Azure's tree of GUIDs has the units of Azure's own result" {
	need_corpus
	cd "$CORPUS/topology-conf"
	assert_equal "$(units azure-sharp-guids.conf azure-nodes-guids.txt | cut -d' ' -f3 | sort)" \
		"$(units azure-tree.conf | cut -d' ' -f3 | sort)"
}
