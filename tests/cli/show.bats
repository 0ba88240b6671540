#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# sfabric show --map

load ../helper

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	"$TOP/tests/sim/fabric.py" --prefix n --hosts 16 --rails 4 --gbps 400 --unit 4 --pod 2 \
		--unplug n0002:1 --slow n0007:0 1xHDR >compute
	"$TOP/tests/sim/fabric.py" --name storage --prefix n --hosts 18 --rails 1 --gbps 200 >storage.txt
	sfabric scan --offline compute storage.txt -o map
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR/map" map
}

# shellcheck disable=SC2120
squeezed() {
	local -
	set -o pipefail
	sfabric show --map map "$@" | tr -s ' '
}

@test "the tree has fabrics, pods, units and storage" {
	assert_equal "$(squeezed | sed '/^$/,$d')" 'NAME NODES DEGRADED NODELIST
ib0 16 2 InfiniBand, 4 x 400 Gb/s
|- pod0 8 2
| |- u0 4 1 n[0001-0004]
| `- u1 4 1 n[0005-0008]
`- pod1 8 0
 |- u2 4 0 n[0009-0012]
 `- u3 4 0 n[0013-0016]
no fabric 2 0 n[0017-0018]
ib1 18 - InfiniBand storage, 1 x 200 Gb/s'
}

@test "faults are listed with their nodes" {
	run -0 squeezed
	assert_contains "$output" 'fault: n0002: dead-link'
	assert_contains "$output" 'fault: n0007: slow-link'
}

@test "a request is held against each node's rails" {
	able() {
		sfabric show --map map --fabric "$1" --json | jq '[.nodes[] | select(.able)] | length'
	}
	assert_equal "$(able ib) $(able ib,rails=3) $(able ib,rails=4) $(able ib,rails=5)" '14 16 14 0'
	assert_equal "$(able ib,rate=800) $(able roce) $(able rdma) $(able none)" '0 0 14 18'
	run -0 squeezed --fabric ib-nvlink
	assert_contains "$output" 'not able: n[0002,0007]: is degraded'
	assert_contains "$output" 'only the network is judged'
}

@test "many faults are summed up in the tree, and all there in JSON" {
	jq '.faults = [range(40) as $i | .faults[0] | .detail = "fault \($i)"]' "$BATS_FILE_TMPDIR/map" >map
	run -0 squeezed
	assert_equal "${lines[-1]}" 'fault: and 28 more; --json and --html list them all'
	assert_equal "$(sfabric show --map map --json | jq '.faults | length')" 40
}

@test "colour is for terminals that want it" {
	on_terminal() {
		python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' env TERM=xterm "$@" \
			sfabric show --map map </dev/null
	}
	assert_contains "$(on_terminal NO_COLOR=)" $'\033[33m'
	for plain in "$(on_terminal NO_COLOR=1)" "$(squeezed)"; do
		assert_contains "$plain" 'fault: n0002'
		refute_contains "$plain" $'\033'
	done
}

@test "the page has every node, and refers to nothing outside itself" {
	sfabric show --map map --html page.html
	assert_equal "$(grep -o '<a class="node ' page.html | wc -l)" 18
	assert_equal "$(grep -oP 'degraded"[^>]* title="\K\w+' page.html | xargs)" 'n0002 n0007'
	run -1 grep -E '<script|<link|src=|url\(|href="[^#]' page.html
	assert_equal "$(sfabric show --map map --html -)" "$(cat page.html)"
}

@test "a description from the fabric stays text" {
	nasty='"><script>alert(1)</script>&amp; %s%n'
	jq --arg text "$nasty"$'\033[2J\nforged' '.faults[0].detail = $text' "$BATS_FILE_TMPDIR/map" >map
	run -0 sfabric show --map map --html page.html
	assert_contains "$output" "$nasty?[2J?forged"
	assert_contains "$(sfabric show --map map --json | jq -r '.faults[].detail')" "$nasty"
	python3 - "$nasty" <<-'END'
		import html.parser, sys
		tags, titles, texts = set(), [], []
		parser = html.parser.HTMLParser()
		parser.handle_starttag = lambda tag, attributes: (
		    tags.add(tag), titles.append(dict(attributes).get("title", "")))
		parser.handle_data = texts.append
		parser.feed(open("page.html").read())
		assert "script" not in tags
		assert any(sys.argv[1] in title for title in titles)
		assert any(sys.argv[1] in text for text in texts)
	END
}

@test "bad input gets one clear error, and leaves the old page" {
	echo old >page.html
	head -c 300 map >short
	run -2 sfabric show --map short --html page.html
	assert_matches "$output" '^sfabric: error: short:[0-9]+: '
	assert_equal "$(cat page.html)" old
	run -2 sfabric show --map map --fabric infiniband
	assert_contains "$output" ib-nvlink
	run -2 sfabric show --map map --html absent/page.html
	assert_contains "$output" absent/page.html
	run -2 sfabric show --map map --html /dev/full
	assert_contains "$output" 'No space left'
	run -2 env SLURM_CONF=/absent sfabric show
	assert_contains "$output" '--map MAP'
}

@test "Selene fits on one screen" {
	need_corpus
	sfabric scan --offline "$CORPUS"/ibnetdiscover/selene-{compute,storage}.txt \
		--nodes 'luna-[0001-0999]' -o selene
	run -0 sfabric show --map selene
	assert_matches "${lines[1]}" '^ib0 +458 '
	((${#lines[@]} <= 40 && $(wc -L <<<"$output") <= 80))
}
