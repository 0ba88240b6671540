# SPDX-License-Identifier: GPL-2.0-or-later
# What the tests of `sfabric doctor` share.
# shellcheck shell=bash

# doctor_finds ID...: exactly these, in order, with the exit status that they call for.
doctor_finds() {
	local status=0

	sfabric doctor --json ${NEXT:+--next "$NEXT"} >doctor.json || status=$?
	[[ $(jq -r '[.findings[].id] | join(" ")' doctor.json) == "$*" ]] || fail "expected: $*" "$(cat doctor.json)" || return
	assert_equal $status "$(jq 'if any(.findings[]; .severity == "error") then 1 else 0 end' doctor.json)"
}

# says ID PART
says() {
	assert_contains "$(jq -r --arg id "$1" '.findings[] | select(.id == $id).message' doctor.json)" "$2"
}

# Changes the files exactly as the last findings say.
apply_fixes() {
	local file line text

	jq -r '.findings[].fix[] | [.file, .line // 0, .text] | @tsv' doctor.json | sort -u |
		while IFS=$'\t' read -r file line text; do
			if ((line)); then
				sed -i "${line}c $text" "$file"
			else
				echo "$text" >>"$file"
			fi
		done
}
