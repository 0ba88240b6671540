/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From each node's evidence to findings: what fell back, and why. */
#ifndef SF_CMD_VERIFY_DIAGNOSE_H
#define SF_CMD_VERIFY_DIAGNOSE_H

#include "tools/sfabric/verify/report.h"

/* Adds the findings that the proof's finished log supports. */
void sf_diagnose_log(struct sf_proof *proof);

#endif
