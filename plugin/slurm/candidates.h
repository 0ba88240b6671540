/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The jobs that Slurm would preempt for another, numbered from 1 in its own order. */
#ifndef SF_SLURM_CANDIDATES_H
#define SF_SLURM_CANDIDATES_H

#include "plugin/slurm/internal.h"

/* Starts as {0}. */
struct sf_candidates {
    job_record_t **jobs; /* by number */
    struct sf_candidate_id *by_id;
    int count;
};

/* What preempting some jobs costs. The members are compared in this order, and less is better. */
struct sf_harm {
    int last; /* the highest number among them */
    int jobs;
    int nodes; /* all of theirs, not only those that are wanted */
};

/*
 * Reads Slurm's list, which may be NULL. Do so before cons_tres sees it, since that reorders it.
 * Jobs that would only be suspended keep their GPUs, and are left out. False without memory.
 */
bool sf_candidates_read(struct sf_candidates *candidates, sf_list *preemptable);
void sf_candidates_free(struct sf_candidates *candidates);

/* The job's number, or that of its heterogeneous job; 0 for none. `candidates` may be NULL. */
int sf_candidates_number(const struct sf_candidates *candidates, const job_record_t *job);

/* A list of the jobs whose numbers are set in `chosen`, which the caller frees. */
sf_list *sf_candidates_list(const struct sf_candidates *candidates, const bool *chosen);

/* Sets `chosen`, if not NULL, for each of `victims`, which may be NULL. */
struct sf_harm sf_candidates_weigh(const struct sf_candidates *candidates, sf_list *victims,
                                   bool *chosen);

/* Below zero if `a` is the lesser. */
int sf_harm_compare(const struct sf_harm *a, const struct sf_harm *b);

#endif
