/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * sfabric explain. Only the controller has the map, the job's record and the site's policy, and
 * only sbatch knows its own options, so the question goes to job_submit/fabric as a trial
 * submission.
 */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugin/core/file.h"
#include "plugin/core/place_explain.h"
#include "tools/sfabric/command.h"
#include "tools/sfabric/site.h"

#define ANSWER_LIMIT ((size_t)4 << 20)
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

static char *ask(const char *question, char *const *arguments, int count, struct sf_error *error)
{
    char **argv = calloc((size_t)count + 3, sizeof(*argv));

    sf_error_set(error, "out of memory");
    if (!argv || setenv(SF_EXPLAIN_VARIABLE, question, 1) < 0) {
        free(argv);
        return NULL;
    }
    argv[0] = "sbatch";
    argv[1] = "--test-only";
    memcpy(argv + 2, arguments, (size_t)count * sizeof(*argv));

    char *said = run_sbatch(argv, error);

    free(argv);
    return said;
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

/* The trial looks like the job, so that the site's other job_submit plugins let it through. */
static char *ask_about_job(const char *id, struct sf_error *error)
{
    job_info_msg_t *jobs = NULL;
    char minutes[16];
    char *arguments[10] = {"--fabric=none"};
    int count = 1;

    if (find_job(id, &jobs, error) < 0)
        return NULL;
    if (jobs->record_count) {
        const job_info_t *job = jobs->job_array;
        char *const options[][2] = {{"--partition", job->partition},
                                    {"--account", job->account},
                                    {"--qos", job->qos},
                                    {"--time", job->time_limit < NO_VAL ? minutes : NULL}};

        snprintf(minutes, sizeof(minutes), "%u", job->time_limit);
        for (size_t i = 0; i < SF_COUNT(options); i++) {
            if (options[i][1]) {
                arguments[count++] = options[i][0];
                arguments[count++] = options[i][1];
            }
        }
    }

    char *said = ask(id, arguments, count, error);

    slurm_free_job_info_msg(jobs);
    return said;
}

static enum sf_exit print_answer(char *said, bool json)
{
    static const char marker[] = "fabric: ";
    char *rest = strstr(said, "fabric: " SF_EXPLAIN_HEADING "\n");
    int partitions = 0, refusals = 0;

    if (!rest && strstr(said, " to start at "))
        return sf_command_fail("slurmctld does not run job_submit/fabric; see sfabric doctor");
    if (!rest)
        return sf_command_fail("%s", *said ? said : "sbatch gave no answer");

    struct json_object *object = sf_json_create(SF_JSON_FORMAT);
    struct json_object *lines = sf_json_add_array(object, "lines");

    strsep(&rest, "\n");
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *text = strstr(line, marker);

        if (!text)
            continue;
        text += strlen(marker);
        sf_text_defuse(text, false);
        partitions += strncmp(text, "partition ", strlen("partition ")) == 0;
        refusals += strncmp(text, SF_EXPLAIN_NEVER, strlen(SF_EXPLAIN_NEVER)) == 0;
        if (json && lines)
            json_object_array_add(lines, json_object_new_string(text));
        else
            puts(text);
    }

    bool refused = refusals && refusals >= partitions;

    sf_json_add_bool(object, "refused", refused);
    if (json)
        sf_command_print_json(object);
    else
        json_object_put(object);
    return refused ? SF_EXIT_FINDING : SF_EXIT_GOOD;
}

static enum sf_exit run(const struct sf_args *args)
{
    struct sf_error error;

    if (args->separator ? !args->operand_count : args->operand_count != 1)
        return sf_command_fail("give one job's id, or -- and sbatch's arguments");

    char *said = args->separator ? ask("submission", args->operands, args->operand_count, &error)
                                 : ask_about_job(args->operands[0], &error);

    if (!said)
        return sf_command_fail("%s", error.text);

    enum sf_exit status = print_answer(said, sf_args_has(args, "json"));

    free(said);
    return status;
}

const struct sf_command sf_command_explain = {
    .name = "explain",
    .summary = "Say why a job waits, would be refused, or got its nodes",
    .operands = "JOBID | -- SBATCH-ARGUMENT...",
    .examples = "sfabric explain 4711\n"
                "sfabric explain -- --fabric=ib-nvlink -N16 --gpus-per-node=8\n"
                "sfabric explain -- train.sh\n",
    .run = run,
};
