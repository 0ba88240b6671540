#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# tools/sandbox itself.
# shellcheck disable=SC2016

load helper

setup_file() {
	sandbox_up --nodes 'a[01-02],r01'
}

teardown() {
	sandbox_teardown
	second down
	rm -rf "${FOLDER:-}"
}

second() {
	SFABRIC_SANDBOX=$SFABRIC_SANDBOX-2 sandbox "$@"
}

second_is_gone() {
	local directory
	directory=$(second path)
	refuse_empty "$directory"
	[[ ! -e $directory ]]
}

# processes_in PID-NAMESPACE
processes_in() {
	find /proc/[0-9]*/ns/pid -maxdepth 0 -lname "pid:?${1//[^0-9]/}?" 2>/dev/null | wc -l
}

@test "run has the caller's directory, files, environment, input and exit status" {
	echo file >here
	GREETING=hello run -7 sandbox run sh -c 'pwd; cat here -; echo "$GREETING"; exit 7' <<<input
	assert_equal "$output" "$(printf '%s\n' "$PWD" file input hello)"
	run -0 sandbox run sh -c 'readlink -f "$(command -v sfabric)"'
	assert_equal "$output" "$(readlink -f "$STAGE/bin/sfabric")"
	run -137 sandbox run sh -c 'kill -KILL $$'
	run -127 sandbox run no-such-command
	assert_equal "$output" 'sandbox: no-such-command: No such file or directory'
}

@test "run passes a signal on" {
	"$TOP/tools/sandbox" run sh -c 'trap "exit 9" TERM; touch ready; while sleep 0.1; do :; done' 3>&- &
	wait_until test -e ready
	kill $!
	wait $! || status=$?
	assert_equal "$status" 9
}

@test "each node has its own name, /sys, /run, NVML and addresses" {
	on a01 touch /run/mark
	on a02 test ! -e /run/mark
	assert_equal "$(on a02 uname -n)" a02
	assert_equal "$(on r01 ls /sys/class/infiniband | xargs)" 'mlx5_0 mlx5_1 mlx5_2 mlx5_3'
	run -0 on a01 env -i "$STAGE/bin/sfabric" probe --json
	assert_equal "$(jq -c .nvlink_groups <<<"$output")" '[[0,1,2,3,4,5,6,7]]'
	assert_equal "$(on r01 ip -json address | jq -r '.[].ifname' | sort)" "$(on r01 ls /sys/class/net | sort)"
	# srun listens on the node where it runs, so this step needs a route each way.
	assert_equal "$(on r01 srun -w a02 uname -n)" a02
}

@test "each node has its own /tmp" {
	name=/tmp/$SFABRIC_SANDBOX-$$
	srun -w a01 sh -c 'mkdir "$0" && touch "$0/mark"' "$name"
	on a01 test -e "$name/mark"
	on a02 test ! -e "$name"
	[[ ! -e $name ]]
}

@test "a folder of the machine's /tmp is shared once a command names it, also if it is made anew" {
	FOLDER=$(mktemp -d /tmp/sfabric-test.XXXXXX)
	(cd "$FOLDER" && srun -w a01 sh -c 'pwd -P >here')
	assert_equal "$(<"$FOLDER/here")" "$FOLDER"
	rm -r "$FOLDER"
	mkdir "$FOLDER"
	srun -w a02 touch "$FOLDER/again"
	[[ -e $FOLDER/again ]]
}

@test "a daemon that the sandbox was started without is refused" {
	run -2 sandbox start backup
	assert_contains "$output" 'up --backup'
	run -2 sandbox start slurmdbd
	assert_contains "$output" 'up --accounting'
}

@test "hardware changes a running node, and publish tells the controller" {
	healthy=$(node_field r01 extra)
	sandbox hardware r01 ports.mlx5_0.state=DOWN
	assert_equal "$(on r01 cat /sys/class/infiniband/mlx5_0/ports/1/state)" '1: DOWN'
	assert_contains "$(on r01 ip -brief link show enp0s0)" DOWN
	assert_equal "$(node_field r01 extra)" "$healthy"
	sandbox publish r01
	refute_equal "$(node_field r01 extra)" "$healthy"
	sandbox hardware --reset r01
	sandbox publish r01
	assert_equal "$(node_field r01 extra)" "$healthy"
}

@test "down leaves no process, mount, interface or file, and other sandboxes alone" {
	before=$(cat /proc/self/mounts && ip -brief link && uname -n && cksum /etc/hosts /etc/ld.so.cache)
	second up --nodes a01
	second run srun --overlap sh -c 'setsid sleep infinity >/dev/null 2>&1 &'
	second run sbatch --wrap 'sleep infinity'
	namespace=$(second run readlink /proc/self/ns/pid)
	(($(processes_in "$namespace") >= 4))
	assert_equal "$(second run sinfo --noheader -o %N)" a01

	second down
	# The machine's own init reaps the last one.
	wait_until eval '(($(processes_in "$namespace") == 0))'
	second_is_gone
	assert_equal "$(cat /proc/self/mounts && ip -brief link && uname -n && cksum /etc/hosts /etc/ld.so.cache)" "$before"
	assert_equal "$(sinfo --noheader -o %N)" 'a[01-02],r01'
	run -2 second run true
	assert_contains "$output" 'the sandbox is not up'
}

@test "up refuses a second start, and recovers from a sandbox that was killed" {
	second up --nodes a01
	run -2 second up
	assert_contains "$output" 'up already'
	run -2 second run "$TOP/tools/sandbox" down
	assert_contains "$output" 'inside of the sandbox'
	read -r init _ <"$(second path)/pid/init"
	kill -KILL "$init"
	wait_until eval '! second run true'
	second up --nodes a02
	assert_equal "$(second run srun uname -n)" a02
}

@test "an ordinary user runs a job with a promise" {
	need_other_user
	# Not nobody, whom Slurm 26.05 refuses as SlurmUser.
	user=(setpriv --reuid daemon --regid daemon --clear-groups env "SFABRIC_SANDBOX=$SFABRIC_SANDBOX")
	"${user[@]}" unshare --user true || skip "user namespaces are not allowed"
	"${user[@]}" test -r "$(sandbox run readlink -f "$SANDBOX/bin/srun")" ||
		skip "Slurm is out of other users' reach"
	run -0 "${user[@]}" sh -c 'trap "$0 down" EXIT; $0 up --backup --nodes "a[01-02]" &&
		$0 run srun --fabric=ib-nvlink -N2 --gpus-per-node=8 sh -c "echo \$(id -un) \$NCCL_IB_HCA"' \
		"$TOP/tools/sandbox"
	assert_contains "$output" 'fabric: 2 nodes in 1 unit'
	assert_equal "$(grep -c '^daemon =mlx5_0:1,mlx5_3:1,' <<<"$output")" 2
}

@test "--dump makes the dump's nodes, with its units, rails and faults" {
	"$TOP/tests/sim/fabric.py" --hosts 8 --unit 4 --rails 4 --unplug gpu0002:1 >dump
	second up --dump dump --nodes 'gpu[0001-0099]'
	assert_equal "$(second run sinfo --noheader -o '%N %T')" 'gpu[0001-0008] idle'
	grep -x 'SwitchName=.* Nodes=gpu0005,gpu0006,gpu0007,gpu0008' "$(second path)/etc/topology.conf"
	run -0 second run srun --fabric=ib -N4 uname -n
	assert_contains "$output" '4 nodes in 1 unit of ib0, 4 x 200 Gb/s'
	assert_contains "$output" gpu0008
	refute_contains "$output" gpu0002
}

@test "a missing or malformed dump gives one error, and leaves nothing" {
	run -2 second up --dump missing
	assert_matches "$output" '^[^
]*missing[^
]*No such file or directory$'
	"$TOP/tests/sim/fabric.py" | sed '12s/.*/[2] "H-oops/' >broken
	run -2 second up --dump broken
	assert_equal "${#lines[@]}" 1
	assert_contains "$output" broken:12:
	second_is_gone
}

@test "a configuration that Slurm refuses is shown, and leaves nothing" {
	run -2 second up --nodes a01 --conf NoSuchKey=1
	assert_contains "$output" 'slurmctld ended'
	assert_contains "$output" NoSuchKey
	second_is_gone
}

@test "--conf sets, extends and removes lines" {
	second up --nodes a01 --stock --conf KillWait=7 --conf SchedulerParameters+=defer \
		--conf PrologFlags= --conf 'NodeName=a01 Weight=5'
	run -0 second run scontrol show config
	assert_matches "$output" 'KillWait += 7 sec'
	assert_matches "$output" 'SchedulerParameters += batch_sched_delay=0,[^ ]*,defer'
	assert_matches "$output" 'PrologFlags += \(null\)'
	assert_equal "$(second run sinfo --noheader -o '%w %c')" '5 8'
}

@test "--cgroup confines a job to its GPUs, and down removes the groups" {
	need_cgroup
	second up --nodes a01 --cgroup
	run second run srun --gres=gpu:3 sh -c 'cat /dev/nvidia[0-7] 2>&1 | grep -c "not permitted"'
	assert_equal "$output" 5
	group=$(head -n 1 "$(second path)/host/cgroups")
	[[ -d $group ]]
	second down
	[[ ! -e $group ]]
}

@test "a sandbox outlasts the machine's ldconfig, which replaces a file that it mounts over" {
	need_root
	grep -qw overlay /proc/filesystems || skip "needs overlayfs"
	cp -a /etc etc
	SFABRIC_SANDBOX=$SFABRIC_SANDBOX-2 run -0 unshare --mount sh -ec 'mount --bind etc /etc
		$0 up --nodes a01
		for file in etc/ld.so.cache etc/hosts; do cp $file new; mv new $file; done
		$0 run srun getent hosts a01' "$TOP/tools/sandbox"
	assert_matches "${lines[-1]}" '^10\.0\.[0-9.]+ +a01$'
}
