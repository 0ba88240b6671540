/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slurm's idea of each node's GPUs, against what the node has published. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "plugin/core/util/array.h"
#include "plugin/core/util/tres.h"
#include "tools/sfabric/doctor/doctor.h"
#include "tools/sfabric/probe/gres.h"
#include "tools/sfabric/util/slurm_file.h"

#define EXPORT "sfabric export gres.conf there prints the right lines"

struct problem {
    enum sf_finding_id id;
    char text[256];
};

struct comparison {
    struct sf_doctor *doctor;
    char path[PATH_MAX];
    uint64_t *lines; /* for each node, a hash of which lines of gres.conf name it */
    uint64_t line_count;
    struct problem *problems; /* nodes with the same one share a finding */
    int problem_count;
    int *problem_of; /* for each node, its index there, or -1 */
    int wanted;      /* the problem whose nodes are being listed */
};

/* Counts are cut to a few digits, so that their sum cannot overflow. */
static int count_gpus(const char *gres)
{
    struct sf_tres_node_gpus gpus;
    int count = 0;

    while (sf_tres_next_node_gpus(&gres, &gpus))
        count += gpus.count % 1024;
    return count;
}

static int visit(void *context, const struct sf_slurm_line *line, struct sf_error *error)
{
    struct comparison *comparison = context;
    char *ranged = sf_slurm_line_value(line, "NodeName");
    struct sf_hostlist names = {0};
    int status = 0;

    comparison->line_count++;
    if (ranged && sf_hostlist_expand(&names, ranged, error) < 0)
        status = sf_fail(error, "%s:%d: %s", line->path, line->number, error->text);
    for (int i = 0; i < names.count; i++) {
        int node = sf_doctor_node(comparison->doctor, names.names[i]);

        if (node >= 0)
            comparison->lines[node] =
                (comparison->lines[node] ^ comparison->line_count) * 0x100000001b3;
    }
    sf_hostlist_free(&names);
    free(ranged);
    return status;
}

/* The nominal layout is the measure, so a passing fault does not make the file wrong. */
static bool find_wrong_links(const struct sf_gres *gres, const struct sf_gpu_layout *gpus,
                             struct problem *problem)
{
    if (gres->detection != SF_GRES_LISTED)
        return false;
    for (int i = 0; i < MIN(gres->count, gpus->count); i++) {
        const struct sf_gres_device *device = &gres->devices[i];

        if (device->link_count && (device->link_count != gpus->count || device->links[i] != -1)) {
            snprintf(problem->text, sizeof(problem->text),
                     "Links= of GPU %d needs %d numbers, with -1 at index %d", i, gpus->count, i);
            return true;
        }
        for (int j = 0; j < device->link_count; j++) {
            bool listed = device->links[j] > 0;
            bool joined = gpus->peers[i] & (1U << j);

            if (listed == joined)
                continue;
            snprintf(problem->text, sizeof(problem->text), "Links= says that GPUs %d and %d are %s",
                     i, j,
                     listed ? "joined by NVLink, but they are not"
                            : "not joined by NVLink, but they are");
            return true;
        }
    }
    return false;
}

static bool find_problem(const struct sf_doctor *doctor, int node, const struct sf_gres *gres,
                         struct problem *problem)
{
    int configured = count_gpus(doctor->nodes->node_array[node].gres);
    struct sf_summary summary;

    if (!sf_doctor_summary(doctor, node, &summary))
        return false;
    /* A summary stops counting MIG devices at the limit. */
    if (configured > summary.gpu_count && summary.gpu_count < SF_MAX_GPUS) {
        problem->id = SF_FINDING_GRES_COUNT;
        snprintf(problem->text, sizeof(problem->text),
                 "Slurm hands out %d GPUs, but the node has only %d of those in gres.conf",
                 configured, summary.gpu_count);
        return true;
    }
    if (configured < summary.gpu_count + summary.unlisted_gpus) {
        problem->id = SF_FINDING_GRES_UNLISTED;
        snprintf(problem->text, sizeof(problem->text),
                 "the node has %d GPUs, but Slurm hands out %d",
                 summary.gpu_count + summary.unlisted_gpus, configured);
        return true;
    }
    problem->id = SF_FINDING_GRES_LINKS;
    return !summary.nvlink_fault &&
           find_wrong_links(gres, doctor->cluster->nodes[node].nominal_gpus, problem);
}

static bool note_problem(struct comparison *comparison, int node, const struct problem *problem)
{
    int at = 0;

    while (at < comparison->problem_count &&
           strcmp(comparison->problems[at].text, problem->text) != 0)
        at++;
    if (at == comparison->problem_count &&
        !SF_APPEND(comparison->problems, comparison->problem_count))
        return false;
    comparison->problems[at] = *problem;
    comparison->problem_of[node] = at;
    return true;
}

/* Neighbours mostly share their lines, so the file is read again only where they change. */
static int find_problems(struct comparison *comparison, struct sf_error *error)
{
    const node_info_msg_t *nodes = comparison->doctor->nodes;
    struct sf_gres listed, gres;
    int loaded = -1;

    if (!comparison->lines || !comparison->problem_of)
        return sf_fail_memory(error);
    for (uint32_t i = 0; i < nodes->record_count; i++)
        comparison->problem_of[i] = -1;
    if (access(comparison->path, F_OK) == 0 &&
        sf_slurm_file_read(comparison->path, visit, comparison, error) < 0)
        return -1;
    for (int i = 0; i < (int)nodes->record_count; i++) {
        struct problem problem;

        if (comparison->doctor->cluster->nodes[i].facts != SF_NODE_PUBLISHED)
            continue;

        bool same_lines = loaded >= 0 && comparison->lines[i] == comparison->lines[loaded];

        if (!same_lines &&
            sf_gres_load(&listed, comparison->path, nodes->node_array[i].name, error) < 0)
            return -1;
        loaded = i;
        gres = listed;
        sf_gres_order_types(&gres, nodes->node_array[i].gres);
        if (find_problem(comparison->doctor, i, &gres, &problem) &&
            !note_problem(comparison, i, &problem))
            return sf_fail_memory(error);
    }
    return 0;
}

static bool has_wanted(const struct sf_doctor *doctor, int node, const void *context)
{
    const struct comparison *comparison = context;

    (void)doctor;
    return comparison->problem_of[node] == comparison->wanted;
}

void sf_doctor_check_gres(struct sf_doctor *doctor)
{
    if (!doctor->cluster)
        return;

    size_t count = doctor->nodes->record_count + 1;
    struct comparison comparison = {
        .doctor = doctor,
        .lines = calloc(count, sizeof(*comparison.lines)),
        .problem_of = calloc(count, sizeof(*comparison.problem_of)),
    };
    struct sf_error why;

    sf_slurm_file_locate(comparison.path, doctor->file.path, SF_GRES_NAME);
    if (find_problems(&comparison, &why) < 0)
        sf_doctor_find(doctor, SF_FINDING_GRES_UNREADABLE, "%s", why.text);
    for (int i = 0; i < comparison.problem_count; i++) {
        const struct problem *problem = &comparison.problems[i];
        struct sf_text names = {0};

        comparison.wanted = i;
        sf_doctor_list_nodes(doctor, has_wanted, &comparison, &names);
        sf_doctor_find(doctor, problem->id, "%s: %s; " EXPORT, sf_text_get(&names), problem->text);
        sf_text_free(&names);
    }
    free(comparison.lines);
    free(comparison.problems);
    free(comparison.problem_of);
}
