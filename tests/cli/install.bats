#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# What is installed, and the packages. The long tests use clean Debian systems.
# shellcheck disable=SC2016,SC2030,SC2031

load ../helper

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	RELEASE=$(configured SLURM_RELEASE)
	VERSION=$(configured PACKAGE_VERSION)
	PLUGINS=$STAGE/lib/slurm-fabric/$RELEASE
}

# configured VARIABLE: its value in the Makefile.
configured() {
	sed -n "s/^$1 = //p" "$BUILD/dev/Makefile"
}

exported() {
	nm --dynamic --defined-only --format=just-symbols "$PLUGINS/$1.so"
}

make_tarball() {
	make -s -C "$BUILD/dev" dist-gzip >/dev/null
	mv "$BUILD/dev/slurm-fabric-$VERSION.tar.gz" .
}

# clean_root SUITE DIRECTORY
clean_root() {
	((EUID == 0)) || skip "needs root"
	"$TOP/tests/debian-root" create "$1" "$BUILD/roots/$1"
	cp -a "$BUILD/roots/$1" "$2"
}

# inside ROOT SCRIPT: runs in /src, which is the test's src/.
inside() {
	"$TOP/tests/debian-root" run "$1" --bind "$PWD/src" /src env -C /src DEBIAN_FRONTEND=noninteractive \
		bash -euo pipefail -c "$2"
}

@test "make install keeps below DESTDIR, and make uninstall takes it all away" {
	make -s -C "$BUILD/dev" install "DESTDIR=$PWD/root"
	for file in bin/sfabric libexec/slurm-fabric/health-check share/man/man1/sfabric.1 \
		"lib/slurm-fabric/$RELEASE"/{spank,job_submit,select_cons_tres}_fabric.so; do
		[[ -f root$STAGE/$file ]] || fail "$file is not installed"
	done
	assert_silent find root ! -type d ! -path "root$STAGE/*"
	run -1 grep -rlF "$PWD/root" root
	make -s -C "$BUILD/dev" uninstall "DESTDIR=$PWD/root"
	assert_silent find root ! -type d
}

@test "the plugins export only their entry points" {
	common='plugin_(name|type|version)|init|fini'
	for row in 'spank_fabric slurm_spank_[a-z_]+|spank_plugin_version' \
		'job_submit_fabric job_submit|job_modify' \
		'select_cons_tres_fabric plugin_id|select_p_[a-z_]+|sf_cache_provider'; do
		run -0 exported "${row% *}"
		assert_contains "$output" plugin_type
		assert_every_line "$output" "^($common|${row#* })\$"
	done
}

@test "the plugins bind lazily, and bring no libslurm, hwloc or NVML into Slurm" {
	for plugin in "$PLUGINS"/*.so; do
		run -0 readelf --dynamic "$plugin"
		assert_contains "$output" libc.so
		refute_line "$output" 'BIND_NOW|NEEDED.*(libslurm|hwloc|nvidia)'
	done
}

@test "the packages have the project's version, and are named for the Slurm release" {
	assert_equal "$(dpkg-parsechangelog -l "$TOP/debian/changelog" -S Version)" "$VERSION"
	run -0 rpmspec --query --define "slurm_source $(configured SLURM_SOURCE)" \
		--queryformat '%{name} %{version}-%{release}\n' "$TOP/etc/slurm-fabric.spec"
	assert_equal "${lines[0]}" "slurm-fabric $VERSION-1.slurm$RELEASE"
	assert_equal "${lines[1]}" "slurm-fabric-plugins-$RELEASE $VERSION-1.slurm$RELEASE"
	run ! rpmspec --query "$TOP/etc/slurm-fabric.spec"
	assert_contains "$output" 'define slurm_source'
}

@test "the RPMs build from the release tarball" {
	need_long
	make_tarball
	prefix=$(configured SLURM_CPPFLAGS | sed 's/^-isystem //; s,/include$,,')
	# No RPM database here knows the compiler.
	run -0 rpmbuild -tb --nodeps --define "_topdir $PWD/rpm" --define "slurm_prefix ${prefix:-/usr}" \
		--define "slurm_source $(configured SLURM_SOURCE)" "slurm-fabric-$VERSION.tar.gz"
	run -0 rpm --query --list --package rpm/RPMS/*/"slurm-fabric-$VERSION"-*.rpm
	assert_contains "$output" /usr/bin/sfabric
	refute_contains "$output" .so
	run -0 rpm --query --list --package rpm/RPMS/*/"slurm-fabric-plugins-$RELEASE-$VERSION"-*.rpm
	assert_equal "$(grep -c "/slurm-fabric/$RELEASE/[a-z_]*_fabric.so$" <<<"$output")" 3
}

@test "the .debs build from the release tarball, sit beside the next release's, and run the main job" {
	need_long
	clean_root bookworm builder
	clean_root bookworm cluster
	make_tarball
	mkdir -p src/project
	tar -C src/project --strip-components=1 -xf "slurm-fabric-$VERSION.tar.gz"
	inside builder '
		sed -i "p; s/^deb /deb-src /" /etc/apt/sources.list
		apt-get update && apt-get install -y --no-install-recommends build-essential
		apt-get build-dep -y --no-install-recommends ./project
		apt-get source slurm-wlm && mv slurm-wlm-*/ slurm
		(cd slurm && ./configure --disable-debug --enable-multiple-slurmd --without-munge)
		cp -r project now && cp -r project next
		(cd now && SLURM_SOURCE=/src/slurm dpkg-buildpackage -b --no-sign)
		mkdir debs && mv slurm-fabric*.deb debs/ && rm debs/*dbgsym*

		# The same Slurm under the next patch number.
		sed -i "s/^\( *Micro:.*\)8$/\19/" slurm/META
		sed -i "/define SLURM_VERSION_NUMBER/s/160508/160509/" {slurm,/usr/include}/slurm/slurm_version.h
		(cd next && SLURM_SOURCE=/src/slurm DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage -b --no-sign)
		mv slurm-fabric-plugins-22.05.9_*.deb debs/

		# Of what was built, the sandbox gets only the simulated NVML.
		mkdir -p project/build/dev/tests && cp -r now/debian/build/tests/sim project/build/dev/tests/
		rm -rf now next slurm' >build.log 2>&1 || fail "$(tail -n 40 build.log)"

	inside cluster '
		apt-get update
		apt-get install -y --no-install-recommends iproute2 python3 slurmctld slurmd
		find /etc/slurm /etc/systemd -printf "%p %s\n" >before
		apt-get install -y --no-install-recommends ./debs/*.deb
		find /etc/slurm /etc/systemd -printf "%p %s\n" | diff before -' >install.log 2>&1 ||
		fail "$(tail -n 40 install.log)"
	assert_equal "$(basename -a cluster/usr/lib/*/slurm-fabric/* | xargs)" '22.05.8 22.05.9'

	run -0 inside cluster '
		SFABRIC_SLURM_PREFIX=/usr project/tools/sandbox up --prefix /usr
		project/tools/sandbox run srun --fabric=ib-nvlink -N4 --gpus-per-node=8 printenv NCCL_IB_HCA'
	assert_contains "$output" 'fabric: 4 nodes in 1 unit of ib'
	assert_equal "$(grep -c '^=mlx5_0:1,mlx5_3:1,' <<<"$output")" 4
}

# readme_commands SUITE
readme_commands() {
	need_long
	clean_root "$1" root
	"$TOP/tests/debian-root" clone src/slurm-fabric
	run -0 inside root 'cd slurm-fabric && tools/sandbox demo'
	assert_contains "$output" 'installing these packages:'
	assert_contains "$output" 'fabric: 4 nodes in 1 unit'
	run -0 inside root 'cd slurm-fabric && tests/run'
	assert_matches "${lines[-1]}" '^[1-9][0-9]* passed, 0 failed'
	run ! inside root 'command -v slurmd munged'
}

@test "the README's two commands work on a clean Debian 12" {
	readme_commands bookworm
}

@test "the README's two commands work on a clean Debian 13" {
	readme_commands trixie
}
