/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stock select/cons_tres, which does all the work that the select plugin does not take over. */
#ifndef SF_SELECT_STOCK_H
#define SF_SELECT_STOCK_H

#include "plugin/slurm/internal.h"

/* The arguments of select_p_job_test, the same for every release. */
struct sf_call {
    job_record_t *job;
    bitstr_t *nodes;
    uint32_t min_nodes;
    uint32_t max_nodes;
    uint32_t req_nodes;
    uint16_t mode;
    sf_list *preemptable;
    sf_list **victims;
    time_t not_before; /* what backfill knows of the earliest start, or 0 */
    void *reserved;    /* these two are only passed on */
    void *window;
};

int sf_stock_job_test(const struct sf_call *call);
int sf_stock_job_begin(job_record_t *job);

/* What plugin/select provides. */
int sf_select_job_test(const struct sf_call *call);
int sf_select_job_begin(job_record_t *record);
bool sf_select_may_expand(job_record_t *record);

#endif
