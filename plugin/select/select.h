/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The test of a job, by the core if it has a request and by cons_tres if not. */
#ifndef SF_SELECT_SELECT_H
#define SF_SELECT_SELECT_H

#include "plugin/select/stock.h"

int sf_select_job_test(const struct sf_call *call);

#endif
