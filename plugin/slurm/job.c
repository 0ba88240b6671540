/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/job.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/slurm/environ.h"

#define COMMENT_PREFIX "fabric: "
#define LARGE (1 << 24) /* more of anything than a job can get, and far from overflow */

/* The members that descriptions and records share, with 0 for what is not set. */
struct asked {
    uint32_t min_nodes, max_nodes, tasks;
    uint32_t tasks_per_node, tasks_per_socket, cpus_per_task, cpus_per_node, tasks_per_gpu, sockets;
    uint64_t memory;
    uint64_t flags;
    const char *per_job, *per_node, *per_socket, *per_task, *cpus_per_gpu, *memory_per_gpu;
    bool exclusive;
};

static int bounded(uint64_t value)
{
    return value < LARGE ? (int)value : LARGE;
}

/* What follows "gpu" in one item of a TRES list, or NULL if the item is something else. */
static const char *after_gpu(const char *item)
{
    if (strncasecmp(item, "gres", 4) == 0 && (item[4] == ':' || item[4] == '/'))
        item += 5;
    return strncasecmp(item, "gpu", 3) == 0 && strchr(":=,", item[3]) ? item + 3 : NULL;
}

/* Where ":2" or "=2" starts in what follows "gpu", or its end if there is no count. */
static const char *find_count(const char *rest)
{
    const char *end = rest + strcspn(rest, ",");
    const char *digits = end;

    while (digits > rest && isdigit((unsigned char)digits[-1]))
        digits--;
    return digits < end && digits > rest && strchr(":=", digits[-1]) ? digits - 1 : end;
}

static const char *next_item(const char *item)
{
    item = strchr(item, ',');
    return item ? item + 1 : NULL;
}

int sf_job_count_gpus(const char *tres, char type[SF_NAME_SIZE])
{
    int total = 0;

    for (const char *item = tres; item; item = next_item(item)) {
        const char *rest = after_gpu(item);
        const char *count = rest ? find_count(rest) : NULL;

        if (!rest)
            continue;
        /* Several types in one job are planned as GPUs of any type, and checked afterwards. */
        snprintf(type, SF_NAME_SIZE, "%.*s", total || count == rest ? 0 : (int)(count - rest - 1),
                 rest + (count > rest));
        total = bounded((uint64_t)total + (uint64_t)(*count && *count != ','
                                                         ? bounded(strtoull(count + 1, NULL, 10))
                                                         : 1));
    }
    return total;
}

char *sf_job_replace_gpus(const char *tres, int count)
{
    for (const char *item = tres; item; item = next_item(item)) {
        const char *old = after_gpu(item) ? find_count(after_gpu(item)) : NULL;

        if (old)
            return xstrdup_printf("%.*s%c%d%s", (int)(old - tres), tres, *old == '=' ? '=' : ':',
                                  count, old + strcspn(old, ","));
    }
    return xstrdup(tres);
}

/* Whether the number of tasks is the user's, and so does not grow with the number of nodes. */
static bool counts_tasks(const struct asked *asked)
{
    return (asked->flags & JOB_NTASKS_SET) && !asked->tasks_per_node && asked->tasks;
}

static void shape_gpus(struct sf_job *job, const struct asked *asked,
                       const part_record_t *partition)
{
    struct sf_shape *shape = &job->shape;
    char any_type[SF_NAME_SIZE];
    uint64_t per_socket = (uint64_t)sf_job_count_gpus(asked->per_socket, job->gpu_type);

    shape->gpus = sf_job_count_gpus(asked->per_job, job->gpu_type);
    shape->gpus_per_node = sf_job_count_gpus(asked->per_node, job->gpu_type);
    shape->gpus_per_task = sf_job_count_gpus(asked->per_task, job->gpu_type);
    /* Any more than a node has are as impossible, and would overflow when multiplied by tasks. */
    if (shape->gpus_per_task > SF_MAX_GPUS)
        shape->gpus_per_task = SF_MAX_GPUS + 1;
    if (!shape->gpus_per_node)
        shape->gpus_per_node = bounded(per_socket * (asked->sockets ? asked->sockets : 1));
    if (!shape->gpus && shape->gpus_per_task && (!shape->most_nodes || counts_tasks(asked)))
        shape->gpus = bounded((uint64_t)shape->gpus_per_task * (uint64_t)shape->tasks);
    if (!shape->gpus && !shape->gpus_per_node && asked->tasks_per_gpu)
        shape->gpus = bounded(asked->tasks / asked->tasks_per_gpu);
    shape->cpus_per_gpu = sf_job_count_gpus(asked->cpus_per_gpu, any_type);
    if (!shape->cpus_per_gpu)
        shape->cpus_per_gpu = bounded((uint64_t)asked->tasks_per_gpu *
                                      (asked->cpus_per_task ? asked->cpus_per_task : 1));
    if (sf_slurm_memory_is_consumable(partition))
        shape->memory_per_gpu = sf_job_count_gpus(asked->memory_per_gpu, any_type);
}

/* Memory that a default by GPU may replace is left to Slurm: too low a guess only costs a retry. */
static int64_t memory_per_node(const struct asked *asked, const struct sf_shape *shape,
                               const part_record_t *partition)
{
    bool by_gpu =
        asked->memory_per_gpu || partition->job_defaults_list || slurm_conf.job_defaults_list;

    if (!sf_slurm_memory_is_consumable(partition) || (by_gpu && !(asked->flags & JOB_MEM_SET)))
        return 0;
    if (asked->memory & MEM_PER_CPU)
        return (int64_t)bounded(asked->memory & ~MEM_PER_CPU) * shape->cpus_per_node;
    return bounded(asked->memory);
}

static void shape_job(struct sf_job *job, const struct asked *asked, const part_record_t *partition)
{
    struct sf_shape *shape = &job->shape;

    shape->min_nodes = asked->min_nodes ? bounded(asked->min_nodes) : 1;
    shape->max_nodes = bounded(asked->max_nodes);
    shape->most_nodes = shape->max_nodes > shape->min_nodes && !(asked->flags & USE_MIN_NODES);
    shape->tasks = bounded(asked->tasks);
    if (counts_tasks(asked) && shape->tasks >= shape->min_nodes &&
        (!shape->max_nodes || shape->max_nodes > shape->tasks))
        shape->max_nodes = shape->tasks;
    shape->exclusive = asked->exclusive || !partition->max_share;
    shape->tasks_per_node = (int)asked->tasks_per_node;
    shape->tasks_per_socket = (int)asked->tasks_per_socket;
    shape->cpus_per_task = (int)asked->cpus_per_task;
    shape->cpus_per_node = asked->cpus_per_node ? (int)asked->cpus_per_node : 1;
    shape->memory_per_node = memory_per_node(asked, shape, partition);
    shape_gpus(job, asked, partition);
}

static void take32(uint32_t *into, uint32_t value)
{
    *into = value == NO_VAL || value == INFINITE ? *into : value;
}

static void take16(uint32_t *into, uint16_t value)
{
    *into = value == NO_VAL16 || value == INFINITE16 ? *into : value;
}

static void take_string(const char **into, const char *value)
{
    *into = !value ? *into : *value ? value : NULL;
}

/* Lays what a description sets over what is there. */
static void take_desc(struct sf_job *job, struct asked *asked, const job_desc_msg_t *desc)
{
    take32(&asked->min_nodes, desc->min_nodes);
    take32(&asked->max_nodes, desc->max_nodes);
    take32(&asked->tasks, desc->num_tasks);
    take16(&asked->tasks_per_node, desc->ntasks_per_node);
    take16(&asked->tasks_per_socket, desc->ntasks_per_socket);
    take16(&asked->cpus_per_task, desc->cpus_per_task);
    take16(&asked->cpus_per_node, desc->pn_min_cpus);
    take16(&asked->tasks_per_gpu, desc->ntasks_per_tres);
    take16(&asked->sockets, desc->sockets_per_node);
    take_string(&asked->per_job, desc->tres_per_job);
    take_string(&asked->per_node, desc->tres_per_node);
    take_string(&asked->per_socket, desc->tres_per_socket);
    take_string(&asked->per_task, desc->tres_per_task);
    take_string(&asked->cpus_per_gpu, desc->cpus_per_tres);
    take_string(&asked->memory_per_gpu, desc->mem_per_tres);
    take_string(&job->features, desc->features);
    take_string(&job->required, desc->req_nodes);
    take_string(&job->excluded, desc->exc_nodes);
    take_string(&job->reservation, desc->reservation);
    if (desc->pn_min_memory != NO_VAL64)
        asked->memory = desc->pn_min_memory;
    if (desc->shared != NO_VAL16)
        asked->exclusive = desc->shared == JOB_SHARED_NONE;
    if (desc->overcommit != NO_VAL8)
        job->overcommit = desc->overcommit;
    asked->flags |= desc->bitflags;
    if (asked->max_nodes && asked->max_nodes < asked->min_nodes)
        asked->max_nodes = asked->min_nodes;
}

static void take_record(struct sf_job *job, struct asked *asked, const job_record_t *record)
{
    const sf_details *details = record->details;

    take32(&asked->min_nodes, details->min_nodes);
    take32(&asked->max_nodes, details->max_nodes);
    take32(&asked->tasks, details->num_tasks);
    take16(&asked->tasks_per_node, details->ntasks_per_node);
    take16(&asked->cpus_per_task, details->orig_cpus_per_task);
    take32(&asked->cpus_per_node, details->orig_pn_min_cpus);
    take16(&asked->tasks_per_gpu, details->ntasks_per_tres);
    if (details->mc_ptr) {
        take16(&asked->sockets, details->mc_ptr->sockets_per_node);
        take16(&asked->tasks_per_socket, details->mc_ptr->ntasks_per_socket);
    }
    take_string(&asked->per_job, record->tres_per_job);
    take_string(&asked->per_node, record->tres_per_node);
    take_string(&asked->per_socket, record->tres_per_socket);
    take_string(&asked->per_task, record->tres_per_task);
    take_string(&asked->cpus_per_gpu, record->cpus_per_tres);
    take_string(&asked->memory_per_gpu, record->mem_per_tres);
    take_string(&job->features, details->features);
    take_string(&job->required, details->req_nodes);
    take_string(&job->excluded, details->exc_nodes);
    take_string(&job->reservation, record->resv_name);
    asked->cpus_per_node = asked->cpus_per_node == NO_VAL16 ? 0 : asked->cpus_per_node;
    asked->memory = details->pn_min_memory;
    asked->flags = record->bit_flags;
    asked->exclusive = sf_slurm_whole_nodes(record);
    job->overcommit = details->overcommit;
    job->component = record->het_job_id != 0;
}

/* Slurm raises the number of nodes to the number named, after job_submit has run. */
static void count_required(const struct sf_job *job, struct asked *asked)
{
    struct sf_hostlist named;

    if (!job->required || sf_hostlist_expand(&named, job->required, NULL) < 0)
        return;

    uint32_t count = (uint32_t)named.count;

    if (asked->min_nodes < count && (!asked->max_nodes || asked->max_nodes >= count))
        asked->min_nodes = count;
    sf_hostlist_free(&named);
}

void sf_job_from_update(struct sf_job *job, const job_record_t *record,
                        const job_desc_msg_t *update, const part_record_t *partition)
{
    struct asked asked = {0};

    *job = (struct sf_job){0};
    if (record)
        take_record(job, &asked, record);
    if (update) {
        take_desc(job, &asked, update);
        count_required(job, &asked);
    }
    shape_job(job, &asked, partition);
}

void sf_job_from_desc(struct sf_job *job, const job_desc_msg_t *desc,
                      const part_record_t *partition)
{
    sf_job_from_update(job, NULL, desc, partition);
    job->component = desc->het_job_offset != NO_VAL;
}

void sf_job_from_record(struct sf_job *job, const job_record_t *record,
                        const part_record_t *partition)
{
    sf_job_from_update(job, record, NULL, partition);
}

bool sf_job_may_request(char *const *spank_env, uint32_t count)
{
    return sf_environ_request(spank_env, count) ||
           sf_environ_get(spank_env, count, SF_DEFAULT_VARIABLE);
}

enum sf_origin sf_job_request(char *const *spank_env, uint32_t count, const struct sf_conf *conf,
                              const part_record_t *partition, struct sf_request *request,
                              struct sf_error *failure)
{
    const char *text = sf_environ_request(spank_env, count);

    *request = (struct sf_request){0};
    if (text && sf_request_parse(request, text, failure) < 0)
        return SF_ORIGIN_BAD;
    if (!text && conf && sf_environ_get(spank_env, count, SF_DEFAULT_VARIABLE))
        *request = *sf_conf_default_request(conf, partition ? partition->name : NULL);
    return sf_request_is_none(request) ? SF_ORIGIN_NONE : text ? SF_ORIGIN_USER : SF_ORIGIN_SITE;
}

void sf_job_comment(job_record_t *record, const char *text)
{
    const char *old = record->system_comment ? record->system_comment : "";
    const char *ours = strstr(old, COMMENT_PREFIX);
    int kept = ours ? (int)(ours - old) : (int)strlen(old);
    char *comment = NULL;

    while (kept && old[kept - 1] == ' ')
        kept--;
    if (text)
        comment = xstrdup_printf("%.*s%s" COMMENT_PREFIX "%.*s", kept, old, kept ? " " : "",
                                 (int)strcspn(text, "\n"), text);
    else if (kept)
        comment = xstrdup_printf("%.*s", kept, old);
    /* A changed job makes backfill run again, so an unchanged comment must not count as one. */
    if (xstrcmp(comment, record->system_comment) != 0)
        last_job_update = time(NULL);
    xfree(record->system_comment);
    record->system_comment = comment;
}
