/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/internal.h"

#include <stdatomic.h>

#ifndef CR_MEMORY
#define CR_MEMORY SELECT_MEMORY
#endif

const char *sf_slurm_reason(const job_record_t *job)
{
#if SF_SLURM_FROM(24, 5)
    return job_state_reason_string(job->state_reason);
#else
    return job_reason_string(job->state_reason);
#endif
}

int sf_slurm_next_bit(bitstr_t *bitmap, int from)
{
#if SF_SLURM_FROM(23, 11)
    return from < bit_size(bitmap) ? (int)bit_ffs_from_bit(bitmap, from) : -1;
#else
    /* These releases have no such call. Their bits are in 64-bit words, after a header of two. */
    const uint64_t *words = (const uint64_t *)bitmap + 2;
    int size = (int)bit_size(bitmap);

    while (from < size && !bit_test(bitmap, from))
        from = words[from / 64] ? from + 1 : (from / 64 + 1) * 64;
    return from < size ? from : -1;
#endif
}

bitstr_t *sf_slurm_nodes(const char *hostlist)
{
    bitstr_t *nodes = NULL;

#if SF_SLURM_FROM(24, 11)
    if (node_name2bitmap((char *)hostlist, false, &nodes, NULL))
#else
    if (node_name2bitmap((char *)hostlist, false, &nodes))
#endif
        FREE_NULL_BITMAP(nodes);
    return nodes;
}

void sf_slurm_apply_reservations(job_record_t *job, bitstr_t *nodes)
{
    bitstr_t *usable = NULL;
    time_t when = time(NULL);
    bool overlaps = false;

#if SF_SLURM_FROM(23, 11)
    resv_exc_t parts = {0};
    int rc = job_test_resv(job, &when, true, &usable, &parts, &overlaps, false);

    reservation_delete_resv_exc_parts(&parts);
#else
    bitstr_t *cores = NULL;
    int rc = job_test_resv(job, &when, true, &usable, &cores, &overlaps, false);

    FREE_NULL_BITMAP(cores);
#endif
    if (rc == SLURM_SUCCESS && usable)
        bit_and(nodes, usable);
    FREE_NULL_BITMAP(usable);
}

bool sf_slurm_whole_nodes(const job_record_t *job)
{
    if (!job->details)
        return false;
    /* Up to 23.11 these are values, and the one for MCS has the bit of the one for all. */
    if (WHOLE_NODE_MCS & WHOLE_NODE_REQUIRED)
        return job->details->whole_node == WHOLE_NODE_REQUIRED;
    return job->details->whole_node & WHOLE_NODE_REQUIRED;
}

bool sf_slurm_size_allowed(const job_record_t *job, int nodes)
{
#if SF_SLURM_FROM(23, 2)
    bitstr_t *sizes = job->details->job_size_bitmap;

    return !sizes || (nodes < bit_size(sizes) && bit_test(sizes, nodes));
#else
    (void)job;
    return nodes > 0;
#endif
}

bool sf_slurm_memory_is_consumable(const part_record_t *partition)
{
    return (partition->cr_type ? partition->cr_type : slurm_conf.select_type_param) &
           slurm_conf.select_type_param & CR_MEMORY;
}

static atomic_bool mismatched;

bool sf_slurm_size_matches(const void *record, size_t size, const char *what)
{
    if (record && xsize((void *)record) != size && !atomic_exchange(&mismatched, true))
        error("fabric: slurmctld's %s has %zu bytes, but the plugin was built for %zu. No job with "
              "--fabric will run until it is rebuilt against the source of this very slurmctld",
              what, xsize((void *)record), size);
    return !mismatched;
}

bool sf_slurm_layout_matches(const job_record_t *job)
{
    return sf_slurm_size_matches(job, sizeof(*job), "job record") &&
           sf_slurm_size_matches(job ? job->details : NULL, sizeof(sf_details), "job details") &&
           sf_slurm_size_matches(default_part_loc, sizeof(part_record_t), "partition record") &&
           sf_slurm_size_matches(node_record_count ? node_record_table_ptr[0] : NULL,
                                 sizeof(node_record_t), "node record");
}
