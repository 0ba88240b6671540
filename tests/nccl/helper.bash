# SPDX-License-Identifier: GPL-2.0-or-later
# Libraries for the tests of `sfabric verify` and for those in which real NCCL is the judge.
# shellcheck shell=bash

NCCL_CACHE=${SFABRIC_NCCL_CACHE:-$BUILD/nccl}

need_nccl() {
	[[ -d $NCCL_CACHE/old/lib && -d $NCCL_CACHE/new/lib && -d $NCCL_CACHE/cxx/lib ]] ||
		skip_unless_required SFABRIC_REQUIRE_NCCL "real NCCL is not in $NCCL_CACHE (see tests/nccl/fetch)"
}

# libraries DIRECTORY NAME...: fills a directory for LD_LIBRARY_PATH, and prints its path.
#   cuda, verbs, nvml, nccl   the stand-ins
#   no-verbs                  hides the machine's libibverbs, as a container would
#   old, new                  real NCCL
libraries() {
	local directory=$1 built=$BUILD/dev/tests/sim/.libs name
	shift
	mkdir -p "$directory"
	for name; do
		case $name in
		cuda) link_library "$built/cuda_stand_in.so" "$directory"/libcud{art.so.11.0,a.so,a.so.1} ;;
		verbs) link_library "$built/verbs_stand_in.so" "$directory"/libibverbs.so{,.1} ;;
		nvml) link_library "$built/nvml_for_nccl.so" "$directory/libnvidia-ml.so.1" ;;
		nccl) link_library "$built/nccl_stand_in.so" "$directory/libnccl.so.2" ;;
		no-verbs) touch "$directory"/libibverbs.so{,.1} ;;
		old) link_library "$NCCL_CACHE/old/lib/libnccl.so.2" "$directory/libnccl.so.2" ;;
		new)
			link_library "$NCCL_CACHE/new/lib/libnccl.so.2" "$directory/libnccl.so.2" &&
				link_library "$NCCL_CACHE/cxx/lib/libstdc++.so.6" "$directory/libstdc++.so.6"
			;;
		*) fail "there is no library \"$name\"" ;;
		esac || return
	done
	echo "$directory"
}

link_library() {
	local file=$1 link
	shift
	[[ -e $file ]] || fail "$file is missing; make check builds the stand-ins" || return
	for link; do
		ln -sf "$file" "$link"
	done
}
