#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# sfabric scan and the last map.

load ../helper
load scan

@test "names stay with what they named when the cluster grows" {
	generate --first 9 --pod 1 | sfabric scan - -o map
	generate --name=new --prefix cpu --hosts 2 >new
	generate --hosts 24 --pod 1 >grown
	assert_equal "$(units new grown -o map)" "pod0 u0 gpu[0009-0016]
pod1 u1 gpu[0017-0024]
pod3 u3 gpu[0001-0008]
pod2 u2 cpu[0001-0002]"
}

@test "a scan that lost a large part is not saved without --force, and says what vanished" {
	generate | sfabric scan - -o map
	cp map good
	generate --hosts 8 >half
	run -1 sfabric scan half -o map
	assert_contains "$output" "ib0 lost 8 of 16 nodes and 64 of 128 ports, and 8 of 18 switches; vanished: gpu[0009-0016]"
	assert_contains "$output" "--force"
	cmp map good
	sfabric scan half -o map --force
	assert_equal "$(query 'len(m["ports"]), m["faults"]' <map)" "(8, [])"
}

@test "a whole fabric or rail that is missing is a large part" {
	generate --name=one --rails 1 >one
	generate --name=two --rails 1 >two
	sfabric scan one two -o map
	run -1 sfabric scan one -o map
	assert_contains "$output" "with fewer ports: gpu[0001-0016]"
	generate --name=three --prefix cpu >three
	run -1 sfabric scan three -o map
	assert_contains "$output" "vanished: gpu[0001-0016]"
}

@test "a node without any link keeps its place, as a fault, until it heals or is forgotten" {
	generate --rails 1 >clean
	generate --rails 1 --unplug gpu0004:0 >dark
	expected=$(fabrics clean -o map)
	assert_equal "$(fabrics dark -o map)" "$expected"
	assert_equal "$(faults dark -o map)" "gpu0004:dead-link"
	assert_silent faults clean -o map
	assert_contains "$(units dark -o map --force)" "gpu[0001-0003,0005-0008]"
}

@test "a unit that is cut off with its leaf loses its place" {
	generate --shape plain --rails 1 --hosts 48 --unit 4 | sfabric scan - -o map
	run -0 sfabric scan <(generate --shape plain --rails 1 --hosts 44 --unit 4) -o map
	assert_contains "$output" "unit u11 of ib0, with gpu0045 and 3 more, has vanished with its switches"
	refute_contains "$(<map)" gpu0045
}

@test "the last map gives the GUID of a dead port, scan after scan" {
	generate | sfabric scan - -o map
	guid=$(generate --form guids | awk '$1 == "gpu0002:" && ++n == 4 { print substr($2, 3) }')
	for _ in 1 2; do
		generate --unplug gpu0002:3 | sfabric scan - -o map
		assert_equal "$(query '[f["guid"] for f in m["faults"]]' <map)" "['$guid']"
	done
}

@test "an adapter that has lost its description is known by the last map" {
	expected=$(generate | fabrics - -o map)
	generate --unnamed gpu0002 >dump
	assert_equal "$(fabrics dump -o map) $(faults dump -o map)" "$expected "
}

@test "a replaced adapter is no fault" {
	generate | sfabric scan - -o map
	guid=$(generate --form guids | awk 'NR == 1 { print substr($2, 3) }')
	assert_contains "$(<map)" "$guid"
	generate | sed "s/$guid/1234567812345678/g" >dump
	assert_silent faults dump -o map
	refute_contains "$(<map)" "$guid"
}

@test "bad input leaves the last map in place" {
	generate | tee dump | sfabric scan - -o map
	cp map good
	head -n 100 dump >short
	echo 'Nonsense=1' >fabric.conf
	refused "short:100:" sfabric scan short -o map --force
	refused "fabric.conf:1:" sfabric scan dump -o map --conf fabric.conf
	refused "would replace the file that it is made from" sfabric scan dump -o dump
	refused "--save needs the controller" sfabric scan dump --save
	cmp map good
}

@test "a damaged map is replaced, and one from a newer release is not" {
	generate >dump
	echo '{"format": 1, "fabrics": [' >map
	run -0 sfabric scan dump -o map
	assert_contains "$output" "not a valid map: it is cut short; it will be replaced"
	sed -i 's/"format": 1/"format": 2/' map
	refused "map format 2 is newer" sfabric scan dump -o map
	sfabric scan dump -o map --force
}

@test "--save writes to MapFile=, readable by SlurmUser whatever the umask" {
	echo "MapFile=$PWD/site.map" >fabric.conf
	umask 077
	generate | sfabric scan - --save --conf fabric.conf
	assert_equal "$(stat -c %a site.map)" 644
}

@test "a full disk leaves the last map, and nothing else" {
	unshare -rm true || skip "needs user namespaces"
	generate --hosts 4 >small
	generate --hosts 256 >large
	mkdir disk
	run unshare -rm sh -c 'mount -t tmpfs -o size=16k none disk && sfabric scan small -o disk/map &&
		cp disk/map good && ! sfabric scan large -o disk/map && cmp good disk/map && ls disk'
	assert_contains "$output" "disk/map: cannot write: No space left on device"
	assert_equal "$status ${lines[-1]}" "0 map"
}

@test "scans at once each compare with a whole map and leave a whole map" {
	generate --hosts 256 >one
	generate --hosts 256 --unplug gpu0001:0 >other
	mkdir state
	scans=()
	for dump in one other one other one other; do
		sfabric scan $dump -o state/map >/dev/null 2>>errors &
		scans+=($!)
	done
	for scan in "${scans[@]}"; do
		wait "$scan"
	done
	assert_equal "$(<errors)$(ls state) $(query 'len(m["ports"])' <state/map)" "map 256"
}
