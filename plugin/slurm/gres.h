/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slurm's accounts of GPUs, as masks by GRES index. */
#ifndef SF_SLURM_GRES_H
#define SF_SLURM_GRES_H

#include "plugin/slurm/internal.h"

struct sf_node_gpus {
    int count;
    uint32_t typed; /* those of the type asked for */
    uint32_t used;  /* whole or in part; where gres.conf names no files, as many as are used */
};

/* `type` is "" for any. */
void sf_gres_read_node(const node_record_t *node, const char *type, struct sf_node_gpus *gpus);

/*
 * The GPUs that a running job holds on its node number `offset`. Where Slurm only counts them, that
 * many which are not in `taken`.
 */
uint32_t sf_gres_held(const job_record_t *job, int offset, uint32_t taken);

/* The GPUs that cons_tres chose for the job on a node; `known` is false if it only counted them. */
uint32_t sf_gres_selected(const job_record_t *job, int node, bool *known);
/* Replaces that choice by as many other GPUs. False if Slurm cannot be told which. */
bool sf_gres_select(job_record_t *job, int node, uint32_t gpus);

/*
 * Marks free GPUs as allocated, so that cons_tres picks others, and the cores that go with those.
 * Returns the ones marked, which sf_gres_reveal must get back before the node lock is released.
 */
uint32_t sf_gres_hide(node_record_t *node, uint32_t gpus);
void sf_gres_reveal(node_record_t *node, uint32_t hidden);

#endif
