/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The step's first task: it directs the others, and gathers the one report. */
#ifndef SF_CMD_VERIFY_LEAD_H
#define SF_CMD_VERIFY_LEAD_H

#include "tools/sfabric/verify/team.h"

/* Runs the test over a gathered team, and adds figures and findings to its proof. */
void sf_lead_run(struct sf_team *team);

#endif
