/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/job_submit/admission.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/intern.h"

/* Reading a partition's nodes, in the budget's steps for each node of the cluster. */
#define STEPS_PER_NODE 24

/* The job's list of partitions, or NULL for the default one. */
static const char *partition_names(const struct sf_subject *subject)
{
    const job_desc_msg_t *desc = subject->desc;
    const char *names = desc ? desc->partition : NULL;

    if ((!names || !*names) && subject->record)
        names = subject->record->partition;
    if ((!names || !*names) && desc && desc->reservation) {
        const slurmctld_resv_t *reservation = find_resv_name(desc->reservation);

        names = reservation ? reservation->partition : NULL;
    }
    return names && *names ? names : NULL;
}

static bool is_listed(const part_record_t *const *partitions, int count, const part_record_t *one)
{
    for (int i = 0; i < count; i++)
        if (partitions[i] == one)
            return true;
    return false;
}

int sf_subject_partitions(const struct sf_subject *subject,
                          const part_record_t *partitions[SF_MAX_PARTITIONS])
{
    const char *names = partition_names(subject);
    int count = 0;

    if (!names) {
        partitions[0] = default_part_loc;
        return 1;
    }
    for (int looked = 0; *names && looked < SF_MAX_PARTITIONS; looked++) {
        size_t length = strcspn(names, ",");
        char *name = xstrndup(names, length);
        const part_record_t *found = find_part_record(name);

        xfree(name);
        if (!is_listed(partitions, count, found))
            partitions[count++] = found;
        names += length + (names[length] == ',');
    }
    return count;
}

void sf_case_open(struct sf_case *trial, const struct sf_subject *subject,
                  const part_record_t *partition, struct sf_budget *budget)
{
    const job_record_t *record = subject->record;
    const job_desc_msg_t *desc = subject->desc;
    struct sf_problem *asked = &trial->asked;
    struct sf_error why;

    *trial = (struct sf_case){.partition = partition, .outlook = SF_OUTLOOK_NOT_OURS};
    if (!partition || (!record && !desc))
        return;
    *asked = (struct sf_problem){subject->cache->cluster, .nominal = true, .budget = budget};
    trial->origin = sf_job_request(record ? record->spank_job_env : desc->spank_job_env,
                                   record ? record->spank_job_env_size : desc->spank_job_env_size,
                                   subject->cache->conf, partition, &asked->request, NULL);
    if (sf_job_read(&trial->job, record, desc, partition, &why) < 0) {
        trial->too_large = trial->origin != SF_ORIGIN_NONE;
        sf_text_printf(&trial->notes, "%s\n", why.text);
        return;
    }
    if ((uint32_t)trial->job.shape.min_nodes > partition->total_nodes)
        return;
    sf_budget_spend(budget, (int64_t)STEPS_PER_NODE * node_record_count);
    if (!sf_offers_nominal(&trial->offers, &trial->job, partition))
        return;
    asked->shape = trial->job.shape;
    asked->offers = trial->offers.current;
    asked->component = trial->job.component;
    sf_judge_relax(asked);
    trial->problem = *asked;
    sf_judge_resolve(&trial->problem, &trial->notes);
    if (asked->request.automatic && trial->problem.request.nvlink)
        asked->request.network = SF_NETWORK_RDMA;
    asked->request.nvlink |= trial->problem.request.nvlink;
    trial->promises_nothing = asked->request.automatic &&
                              sf_request_is_none(&trial->problem.request) &&
                              sf_judge_has_use_for_fabric(asked);
    asked->request.automatic = false;
    trial->outlook = sf_judge_outlook(&trial->problem);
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

        problem.scope = (struct sf_scope){SF_SCOPE_FABRIC, f};
        if (sizes[f] >= components.nodes &&
            (sf_budget_spent(problem.budget) || sf_place_choose(&problem, NULL)))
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

static void say_nothing_promised(const struct sf_case *trial, struct sf_text *message)
{
    if (trial->origin == SF_ORIGIN_SITE)
        sf_text_puts(message, "the site's default, auto, is none for this job\n");
    sf_text_printf(message, "nothing is promised: partition %s has no fast path that suits it\n",
                   trial->partition->name);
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
    if (trial->promises_nothing && !subject->record)
        say_nothing_promised(trial, message);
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

    bool report = subject->cache->conf->policy.report_only;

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
    if (trial->too_large)
        sf_text_puts(message, sf_text_get(&trial->notes));
    else if (reshape(subject, trial, message))
        return SLURM_SUCCESS;
    else
        sf_judge_refusal(&trial->asked, trial->partition->name, message);
    if (trial->origin == SF_ORIGIN_SITE)
        sf_text_printf(message,
                       "this request is the default in partition %s; --fabric=none opts out\n",
                       trial->partition->name);
    return ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE;
}

int sf_admit(const struct sf_subject *subject, struct sf_text *message)
{
    const part_record_t *partitions[SF_MAX_PARTITIONS];
    int count = sf_subject_partitions(subject, partitions);
    struct sf_budget budget = sf_budget_make(node_record_count);
    struct sf_case refusing = {0};
    int rc = SLURM_SUCCESS;

    for (int i = 0; i < count; i++) {
        struct sf_case trial;

        /* One of the partitions left may do, so the job waits rather than be refused. */
        if (sf_budget_spent(&budget))
            goto done;
        sf_case_open(&trial, subject, partitions[i], &budget);
        if (trial.outlook == SF_OUTLOOK_YES || trial.outlook == SF_OUTLOOK_MAYBE) {
            rc = accept_case(subject, &trial, message);
            sf_case_close(&trial);
            goto done;
        }
        if (!refusing.partition && (trial.outlook == SF_OUTLOOK_NEVER || trial.too_large))
            refusing = trial;
        else
            sf_case_close(&trial);
    }
    /* What could not run without a request either is Slurm's to refuse. */
    if (refusing.partition)
        rc = refuse_case(subject, &refusing, message);
done:
    sf_case_close(&refusing);
    return rc;
}
