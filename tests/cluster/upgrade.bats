#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Enabling, backing out, losing and mismatching the plugins, while jobs run and wait.

load helper

setup_file() { :; }

# Each test has a stock cluster of its own, and its own copy of the plugins to break.
setup() {
	sandbox_setup
	sandbox_up --stock --nodes 'a[01-02],b01' --conf MinJobAge=600
	cp -r "$STAGE/lib/slurm-fabric/$(slurm_release)" plugins
	STOCK=$(sed -n 's/^PluginDir=//p' "$SANDBOX/etc/slurm.conf")
}

restart_all() {
	sandbox restart slurmctld
	sandbox restart slurmd
}

enable_plugins() {
	sandbox conf "PluginDir=$PWD/plugins:$STOCK" SelectType=select/cons_tres_fabric JobSubmitPlugins=fabric
	echo "optional $PWD/plugins/spank_fabric.so" >"$SANDBOX/etc/plugstack.conf"
	restart_all
}

# start_jobs [REQUEST]: one job runs on a01 and a02 until finish_jobs, and one waits for them.
start_jobs() {
	local shape=("$@" -N2 --exclusive --no-requeue -w 'a[01-02]')

	RUNNING=$(submit "${shape[@]}" --wrap 'touch started; until [ -e go ]; do sleep 0.1; done; srun true')
	wait_until test -e started
	QUEUED=$(submit "${shape[@]}" --wrap 'srun env')
}

finish_jobs() {
	wait_for_slurmds
	job_is "$RUNNING" RUNNING
	job_is "$QUEUED" PENDING
	touch go
	wait_for_state "$RUNNING" COMPLETED
	wait_for_state "$QUEUED" COMPLETED
	assert_no_drain
}

# build_for_another_release PLUGIN STEP: adds STEP to the release number that Slurm checks.
build_for_another_release() {
	python3 - "$1" "$2" "$(nm -D "$1" | awk '$3 == "plugin_version" {print $1}')" "$(slurm_release)" <<-'EOF'
		import struct, sys
		path, step, address, release = sys.argv[1:]
		major, minor, micro = map(int, release.split("."))
		number = major << 16 | minor << 8 | micro
		image = bytearray(open(path, "rb").read())
		assert struct.unpack_from("I", image, int(address, 16)) == (number,)
		struct.pack_into("I", image, int(address, 16), number + int(step, 16))
		open(path + ".other", "wb").write(image)
	EOF
	mv "$1" "$1.right"
	mv "$1.other" "$1"
}

@test "installing changes nothing, and enabling keeps running and queued jobs" {
	sandbox conf "PluginDir=$PWD/plugins:$STOCK"
	restart_all
	run ! sbatch --fabric=ib --wrap true
	assert_contains "$output" 'unrecognized option'
	start_jobs
	enable_plugins
	finish_jobs

	run ! sbatch --fabric=ib -w a01,b01 --wrap true
	assert_contains "$output" 'fabric: '
	run_job --fabric=ib -N2 --wrap 'srun env'
	assert_equal "$JOB_STATE $JOB_NODES" 'COMPLETED a[01-02]'
	assert_contains "$JOB_OUTPUT" NCCL_IB_HCA==
}

# Job records name their select plugin, so its file is needed until Slurm has forgotten them.
all_jobs_are_forgotten() {
	assert_silent squeue --noheader --states=all
}

@test "backing out keeps running and queued jobs, and then the files can go" {
	enable_plugins
	start_jobs --fabric=ib
	sandbox conf SelectType=select/cons_tres JobSubmitPlugins=
	: >"$SANDBOX/etc/plugstack.conf"
	restart_all
	finish_jobs
	refute_contains "$(cat "slurm-$QUEUED.out")" NCCL_IB_HCA

	sandbox conf MinJobAge=2
	sandbox restart slurmctld
	PATIENCE=150 wait_until all_jobs_are_forgotten
	sandbox conf "PluginDir=$STOCK"
	rm -r plugins
	restart_all
	assert_equal "$(srun -N3 uname -n | sort | xargs)" 'a01 a02 b01'
}

@test "slurmctld does not start without a plugin's file, and loses no job" {
	enable_plugins
	start_jobs --fabric=ib
	for plugin in select_cons_tres_fabric job_submit_fabric; do
		mv "plugins/$plugin.so" .
		run -2 sandbox restart slurmctld
		assert_contains "$output" "${plugin%%_[cf]*}/"
		mv "$plugin.so" plugins/
	done
	sandbox start slurmctld
	finish_jobs
	assert_contains "$(cat "slurm-$QUEUED.out")" NCCL_IB_HCA==
}

@test "without job_submit, a request is still kept" {
	enable_plugins
	sandbox conf JobSubmitPlugins=
	restart_all
	run ! srun --immediate --fabric=ib -w a01,b01 true
	assert_equal "$(srun -Q --fabric=ib -N2 uname -n 2>/dev/null | sort | xargs)" 'a01 a02'
}

@test "slurmctld refuses plugins built for the next patch release, and loses no job" {
	enable_plugins
	start_jobs --fabric=ib
	for plugin in plugins/{select_cons_tres,job_submit}_fabric.so; do
		build_for_another_release "$plugin" 0x1
		run -2 sandbox restart slurmctld
		assert_matches "$output" "[Ii]ncompatible Slurm plugin.*${plugin##*/}"
		mv "$plugin.right" "$plugin"
	done
	sandbox start slurmctld
	finish_jobs
}

@test "a SPANK plugin of another release, or none, harms no job without a request" {
	enable_plugins
	start_jobs
	build_for_another_release plugins/spank_fabric.so 0x10000
	sandbox restart slurmd
	finish_jobs
	run ! sbatch --fabric=ib --wrap true
	assert_contains "$output" 'unrecognized option'

	rm plugins/spank_fabric.so
	run -0 --separate-stderr srun -w b01 uname -n
	assert_equal "$output" b01
	run ! sbatch --fabric=ib --wrap true
	assert_contains "$output" 'unrecognized option'
}
