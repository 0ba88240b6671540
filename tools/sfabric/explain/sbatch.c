/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/explain/sbatch.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugin/core/util/file.h"
#include "tools/sfabric/util/site.h"

#define ANSWER_LIMIT ((size_t)4 << 20)
#define MAX_ARGUMENTS 24
#define SCRIPT "#!/bin/sh\n"

/* Runs sbatch with an empty script on its input, for when the arguments name none. */
static char *run_sbatch(char **argv, struct sf_error *error)
{
    FILE *input = tmpfile(), *output = tmpfile();
    posix_spawn_file_actions_t actions;
    char *said = NULL;
    char path[32];
    pid_t child;
    int rc = errno;

    if (input && output && fputs(SCRIPT, input) >= 0 && fseek(input, 0, SEEK_SET) == 0) {
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, fileno(output), STDERR_FILENO);
        rc = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ);
        posix_spawn_file_actions_destroy(&actions);
        if (rc == 0 && waitpid(child, NULL, 0) == child) {
            snprintf(path, sizeof(path), "/dev/fd/%d", fileno(output));
            said = sf_file_read(path, ANSWER_LIMIT, NULL, error);
        }
    }
    if (rc)
        sf_error_set(error, "cannot run sbatch: %s", strerror(rc));
    if (input)
        fclose(input);
    if (output)
        fclose(output);
    return said;
}

/* `variable` is set for sbatch only. */
static char *test_only(const char *variable, const char *value, char *const *arguments, int count,
                       struct sf_error *error)
{
    char **argv = calloc((size_t)count + 3, sizeof(*argv));

    sf_error_set(error, "out of memory");
    if (!argv || setenv(variable, value, 1) < 0) {
        free(argv);
        return NULL;
    }
    argv[0] = "sbatch";
    argv[1] = "--test-only";
    memcpy(argv + 2, arguments, (size_t)count * sizeof(*argv));

    char *said = run_sbatch(argv, error);

    unsetenv(variable);
    free(argv);
    return said;
}

char *sf_sbatch_explain(char *const *arguments, int count, struct sf_error *error)
{
    return test_only(SF_EXPLAIN_VARIABLE, "submission", arguments, count, error);
}

char *sf_sbatch_plan(char *const *arguments, int count, struct sf_error *error)
{
    return test_only("SLURM_TIME_FORMAT", "%s", arguments, count, error);
}

static int find_job(const char *id, job_info_msg_t **jobs, struct sf_error *error)
{
    size_t digits = strspn(id, "0123456789");
    const char *rest = id + digits + (id[digits] == '_' || id[digits] == '+');

    if (!digits || digits > 9 || rest[strspn(rest, "0123456789")] || (!*rest && id[digits]))
        return sf_fail(error, "\"%s\" is not a job's id; put -- before sbatch's arguments", id);
    if (sf_site_connect(error) < 0)
        return -1;
    if (slurm_load_job(jobs, (uint32_t)strtoul(id, NULL, 10), SHOW_ALL) != SLURM_SUCCESS)
        return sf_fail(error, "job %s: %s", id, slurm_strerror(errno));
    return 0;
}

/* sbatch's arguments for a trial; it owns them. */
struct trial {
    char *arguments[MAX_ARGUMENTS];
    int count;
};

static void add_text(struct trial *trial, const char *option, const char *value)
{
    if (value && *value && trial->count < MAX_ARGUMENTS &&
        asprintf(&trial->arguments[trial->count], "--%s=%s", option, value) >= 0)
        trial->count++;
}

/* Leaves out 0, and any number from `unset` up, which is how Slurm says that there is none. */
static void add_number(struct trial *trial, const char *option, uint64_t value, uint64_t unset)
{
    char digits[24];

    snprintf(digits, sizeof(digits), "%" PRIu64, value);
    if (value && value < unset)
        add_text(trial, option, digits);
}

/* Turns a list such as "gres/gpu:a100:2,gres/nic=1" into sbatch's form, keeping what follows
 * `prefix`. */
static void add_tres(struct trial *trial, const char *option, const char *tres, const char *prefix)
{
    struct sf_text list = {0};
    char *copy = tres ? strdup(tres) : NULL;
    char *rest = copy;

    for (char *item; (item = strsep(&rest, ","));) {
        if (strncmp(item, "gres:", 5) != 0 && strncmp(item, "gres/", 5) != 0)
            continue;
        item += 5;
        for (char *equals = item; (equals = strchr(equals, '='));)
            *equals = ':';
        if (strncmp(item, prefix, strlen(prefix)) == 0)
            sf_text_printf(&list, "%s%s", list.length ? "," : "", item + strlen(prefix));
    }
    add_text(trial, option, list.data);
    sf_text_free(&list);
    free(copy);
}

static void add_accounting(struct trial *trial, const job_info_t *job)
{
    add_text(trial, "partition", job->partition);
    add_text(trial, "account", job->account);
    add_text(trial, "qos", job->qos);
    add_number(trial, "time", job->time_limit, NO_VAL);
}

static void add_resources(struct trial *trial, const job_info_t *job)
{
    add_number(trial, "nodes", job->num_nodes, NO_VAL);
    add_number(trial, "ntasks", job->num_tasks, NO_VAL);
    add_number(trial, "cpus-per-task", job->cpus_per_task, NO_VAL16);
    if (job->pn_min_memory & MEM_PER_CPU)
        add_number(trial, "mem-per-cpu", job->pn_min_memory & ~MEM_PER_CPU, NO_VAL);
    else
        add_number(trial, "mem", job->pn_min_memory, NO_VAL);
    add_tres(trial, "gres", job->tres_per_node, "");
    add_tres(trial, "gpus", job->tres_per_job, "gpu:");
    add_tres(trial, "gpus-per-task", job->tres_per_task, "gpu:");
    add_text(trial, "constraint", job->features);
    add_text(trial, "reservation", job->resv_name);
    add_text(trial, "licenses", job->licenses);
    add_text(trial, "job-name", job->name);
    add_text(trial, "comment", job->comment);
    add_text(trial, "wckey", job->wckey);
}

static bool is_answer(const char *said)
{
    return strstr(said, SF_SBATCH_ANSWER_START) != NULL;
}

/*
 * The trial has to get past the site's other job_submit plugins. The fewer options it has, the
 * fewer sbatch can object to, so it takes on the job's resources only if it is turned away.
 */
char *sf_sbatch_explain_job(const char *id, struct sf_error *error)
{
    job_info_msg_t *jobs = NULL;
    struct trial trial = {0};

    if (find_job(id, &jobs, error) < 0)
        return NULL;
    add_text(&trial, "fabric", "none");
    if (jobs->record_count)
        add_accounting(&trial, jobs->job_array);

    char *said = test_only(SF_EXPLAIN_VARIABLE, id, trial.arguments, trial.count, error);

    if (said && !is_answer(said) && jobs->record_count) {
        free(said);
        add_resources(&trial, jobs->job_array);
        said = test_only(SF_EXPLAIN_VARIABLE, id, trial.arguments, trial.count, error);
    }
    for (int i = 0; i < trial.count; i++)
        free(trial.arguments[i]);
    slurm_free_job_info_msg(jobs);
    return said;
}
