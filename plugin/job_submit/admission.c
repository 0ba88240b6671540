/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/job_submit/admission.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/intern.h"

/* The job's partition number `index`, which is NULL if it does not exist. False past the last. */
static bool find_partition(const struct sf_subject *subject, int index, const part_record_t **found)
{
    const char *names = subject->desc ? subject->desc->partition : NULL;

    if ((!names || !*names) && subject->record)
        names = subject->record->partition;
    if ((!names || !*names) && subject->desc && subject->desc->reservation) {
        const slurmctld_resv_t *reservation = find_resv_name(subject->desc->reservation);

        names = reservation ? reservation->partition : NULL;
    }
    if (!names || !*names) {
        *found = default_part_loc;
        return index == 0;
    }
    for (; index && (names = strchr(names, ',')); index--)
        names++;
    if (!names)
        return false;

    char *name = xstrndup(names, strcspn(names, ","));

    *found = find_part_record(name);
    xfree(name);
    return true;
}

bool sf_case_open(struct sf_case *trial, const struct sf_subject *subject, int index)
{
    const job_record_t *record = subject->record;
    const job_desc_msg_t *desc = subject->desc;

    *trial =
        (struct sf_case){.outlook = SF_OUTLOOK_NOT_OURS, .asked.cluster = subject->view->cluster};
    /* A user may list one partition any number of times. */
    if (index >= 64 || (!record && !desc) || !find_partition(subject, index, &trial->partition))
        return false;
    if (!trial->partition)
        return true;
    trial->origin =
        sf_job_request(record ? record->spank_job_env : desc->spank_job_env,
                       record ? record->spank_job_env_size : desc->spank_job_env_size,
                       subject->view->conf, trial->partition, &trial->asked.request, NULL);
    if (record)
        sf_job_from_update(&trial->job, record, desc, trial->partition);
    else
        sf_job_from_desc(&trial->job, desc, trial->partition);
    if (!sf_offers_nominal(&trial->offers, &trial->job, trial->partition))
        return true;
    trial->asked.shape = trial->job.shape;
    trial->asked.offers = trial->offers.current;
    trial->asked.nominal = true;
    trial->asked.component = trial->job.component;
    trial->problem = trial->asked;
    sf_judge_resolve(&trial->problem, &trial->notes);
    if (trial->asked.request.automatic && trial->problem.request.nvlink)
        trial->asked.request.network = SF_NETWORK_RDMA;
    trial->asked.request.nvlink |= trial->problem.request.nvlink;
    trial->asked.request.automatic = false;
    trial->outlook = sf_judge_outlook(&trial->problem);
    return true;
}

void sf_case_close(struct sf_case *trial)
{
    sf_offers_free(&trial->offers);
    sf_text_free(&trial->notes);
}

/*
 * The components of a heterogeneous job arrive one after another in one thread, which keeps here
 * their number of nodes and, by a hash of the name, the fabrics that suit them all.
 */
static _Thread_local struct {
    int nodes;
    uint64_t fabrics;
} components;

void sf_admit_begin(const job_desc_msg_t *desc)
{
    if (desc->het_job_offset == 0)
        components = (__typeof__(components)){0, UINT64_MAX};
}

static bool components_fit(const struct sf_case *trial, struct sf_text *message)
{
    const struct sf_cluster *cluster = trial->problem.cluster;
    struct sf_problem problem = trial->problem;
    int *sizes = calloc((size_t)cluster->fabric_count + 1, sizeof(int));
    uint64_t suitable = 0;

    if (!sizes)
        return true;
    components.nodes += problem.shape.min_nodes;
    for (int i = 0; i < cluster->node_count; i++)
        if (cluster->nodes[i].fabric >= 0)
            sizes[cluster->nodes[i].fabric]++;
    for (int f = 0; f < cluster->fabric_count; f++) {
        const char *name = cluster->fabrics[f].name;

        problem.scope.fabric = f + 1;
        if (sizes[f] >= components.nodes && sf_place_choose(&problem, NULL))
            suitable |= 1ULL << sf_intern_hash(name, strlen(name)) % 64;
    }
    free(sizes);
    components.fabrics &= suitable;
    if (!components.fabrics)
        sf_text_printf(message,
                       "no one fabric can hold all the components of this job (%d nodes so far)\n"
                       "Try fewer nodes, or nodes of one fabric; see sfabric show\n",
                       components.nodes);
    return components.fabrics != 0;
}

static bool all_facts_known(const struct sf_cluster *cluster)
{
    for (int i = 0; i < cluster->node_count; i++)
        if (cluster->nodes[i].unplaced)
            return false;
    return true;
}

static int accept_case(const struct sf_subject *subject, const struct sf_case *trial,
                       struct sf_text *message)
{
    bool only_partition = !subject->desc->partition || !strchr(subject->desc->partition, ',');

    if (trial->job.component && !subject->record && only_partition &&
        trial->problem.request.network && trial->outlook == SF_OUTLOOK_YES &&
        all_facts_known(trial->problem.cluster) && !components_fit(trial, message))
        return ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE;
    if (trial->origin == SF_ORIGIN_USER && !subject->record)
        sf_text_puts(message, sf_text_get(&trial->notes));
    if (trial->outlook == SF_OUTLOOK_MAYBE) {
        sf_text_puts(message, "the job will wait for facts that are missing: it ");
        sf_judge_waiting(&trial->problem, message);
        sf_text_puts(message, "\n");
    }
    return SLURM_SUCCESS;
}

static bool reshape(const struct sf_subject *subject, const struct sf_case *trial,
                    struct sf_text *message)
{
    struct sf_shape shape;

    if (!trial->asked.request.reshape || subject->record ||
        !sf_judge_reshape(&trial->asked, &shape))
        return false;

    bool report = subject->view->conf->policy.report_only;

    if (!subject->desc->script) {
        sf_text_puts(message, "only a batch job can be reshaped, since srun and salloc keep "
                              "their own copy of the options\n");
        return false;
    }
    if (!report && !sf_reshape_apply(subject->desc, &trial->job.shape, &shape))
        return false;
    sf_text_puts(message, "reshaped to ");
    sf_shape_format(&shape, message);
    sf_text_puts(message, ", to fit the NVLink groups\n");
    return true;
}

static int refuse_case(const struct sf_subject *subject, const struct sf_case *trial,
                       struct sf_text *message)
{
    if (reshape(subject, trial, message))
        return SLURM_SUCCESS;
    sf_judge_refusal(&trial->asked, trial->partition->name, message);
    if (trial->origin == SF_ORIGIN_SITE)
        sf_text_printf(message,
                       "this request is the default in partition %s; --fabric=none opts out\n",
                       trial->partition->name);
    return ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE;
}

int sf_admit(const struct sf_subject *subject, struct sf_text *message)
{
    struct sf_case trial;
    int refusing = -1;
    int rc;

    for (int index = 0; sf_case_open(&trial, subject, index); index++) {
        bool possible = trial.outlook == SF_OUTLOOK_YES || trial.outlook == SF_OUTLOOK_MAYBE;

        rc = possible ? accept_case(subject, &trial, message) : SLURM_SUCCESS;
        if (trial.outlook == SF_OUTLOOK_NEVER && refusing < 0)
            refusing = index;
        sf_case_close(&trial);
        if (possible)
            return rc;
    }
    /* What could not run without a request either is Slurm's to refuse. */
    if (refusing < 0 || !sf_case_open(&trial, subject, refusing))
        return SLURM_SUCCESS;
    rc = trial.outlook == SF_OUTLOOK_NEVER ? refuse_case(subject, &trial, message) : SLURM_SUCCESS;
    sf_case_close(&trial);
    return rc;
}
