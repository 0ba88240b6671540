/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/job.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <slurm/slurm_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tools/sfabric/site.h"

/* Ours is the end of the AdminComment, from this mark on: "fabric: run 1, fault 1: ...". */
#define COMMENT_MARK "fabric: run "

/* Seconds. A restart within the second of the requeue finds its credential revoked. */
#define RESTART_DELAY 3
#define EPILOG_PATIENCE 120
#define OUTPUT_PATIENCE 10

#ifndef KILL_FAIL_JOB
#define KILL_FAIL_JOB 0 /* older releases can only cancel */
#endif

struct history {
    int run;    /* counted from 1 */
    int faults; /* runs that a fault has ended; other requeues do not use up the site's bound */
    const char *fault;
};

static struct history read_history(const char *comment)
{
    const char *mark = comment ? strstr(comment, COMMENT_MARK) : NULL;
    struct history history = {0};
    char *end = NULL;

    if (!mark)
        return history;
    history.run = (int)strtol(mark + strlen(COMMENT_MARK), &end, 10);
    if (strncmp(end, ", fault ", 8) == 0)
        history.faults = (int)strtol(end + 8, &end, 10);
    history.fault = end + strspn(end, ": ");
    return history;
}

/* Slurm answers with all the tasks of an array, or components of a job, that share the id. */
static slurm_job_info_t *load_job(uint32_t job_id, job_info_msg_t **jobs)
{
    *jobs = NULL;
    if (slurm_load_job(jobs, job_id, SHOW_ALL) != SLURM_SUCCESS)
        return NULL;
    for (uint32_t i = 0; i < (*jobs)->record_count; i++)
        if (SF_API_JOB_ID(&(*jobs)->job_array[i]) == job_id)
            return &(*jobs)->job_array[i];
    return NULL;
}

static int update_job(uint32_t job_id, char *comment, time_t begin)
{
    job_desc_msg_t change;

    slurm_init_job_desc_msg(&change);
    SF_API_JOB_ID(&change) = job_id;
    change.admin_comment = comment;
    change.begin_time = begin;
    return slurm_update_job(&change);
}

static void write_history(uint32_t job_id, const char *comment, const struct history *history)
{
    const char *old = comment ? comment : "";
    const char *mark = strstr(old, COMMENT_MARK);
    struct sf_text text = {0};

    sf_text_printf(&text, "%.*s%s" COMMENT_MARK "%d, fault %d: %.*s",
                   (int)(mark ? (size_t)(mark - old) : strlen(old)), old, *old && !mark ? "; " : "",
                   history->run, history->faults, (int)strcspn(history->fault, "\n"),
                   history->fault);
    if (!text.failed)
        update_job(job_id, text.data, 0);
    sf_text_free(&text);
}

static bool still_running(const slurm_job_info_t *job, int restarts)
{
    return job && (job->job_state & JOB_STATE_BASE) == JOB_RUNNING && job->restart_cnt == restarts;
}

/* Our caller waits for the end of our output, so a child that outlives us must let go of it. */
static void detach(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    setsid();
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
}

/* Brings the begin time of each waiting component near. Returns whether one is still ending. */
static bool begin_soon(uint32_t job_id, bool just_requeued)
{
    job_info_msg_t *jobs = NULL;
    bool completing = false;

    load_job(job_id, &jobs);
    for (uint32_t i = 0; jobs && i < jobs->record_count; i++) {
        const slurm_job_info_t *job = &jobs->job_array[i];
        time_t soon = time(NULL) + RESTART_DELAY;

        if ((SF_API_JOB_ID(job) != job_id && job->het_job_id != job_id) ||
            (job->job_state & JOB_STATE_BASE) != JOB_PENDING)
            continue;
        completing |= (job->job_state & JOB_COMPLETING) != 0;
        if (just_requeued || job->eligible_time > soon)
            update_job(SF_API_JOB_ID(job), NULL, soon);
    }
    slurm_free_job_info_msg(jobs);
    return completing;
}

/*
 * When the last epilog ends, Slurm delays a requeued job by two minutes unless its begin time is
 * still ahead. Epilogs wait for this prolog, so a child sees to one that was slow.
 */
static void hasten(uint32_t job_id, bool heterogeneous)
{
    int patience = EPILOG_PATIENCE;

    begin_soon(job_id, true);
    fflush(NULL);
    if (fork() != 0)
        return;
    detach();
    alarm(2 * EPILOG_PATIENCE);
    do
        sleep(1);
    while (begin_soon(job_id, false) && --patience);
    /* Only backfill starts a heterogeneous job, and on a quiet cluster only a change wakes it. */
    if (heterogeneous) {
        sleep(RESTART_DELAY);
        update_job(job_id, NULL, 0);
    }
    _exit(0);
}

static bool become(uid_t uid, gid_t gid)
{
    const struct passwd *user = getpwuid(uid);

    if (geteuid() != 0)
        return geteuid() == uid;
    return (user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) == 0 && setgid(gid) == 0 &&
           setuid(uid) == 0;
}

/* No batch step will open the job's output. Its owner chose the path, so its owner writes it. */
static void append_to_output(slurm_job_info_t *job, const char *message)
{
    char path[PATH_MAX];

    slurm_get_job_stderr(path, sizeof(path), job);
    /* From 25.11 that is empty where standard error goes to standard output. */
    if (!*path)
        slurm_get_job_stdout(path, sizeof(path), job);
    fflush(NULL);

    pid_t child = fork();

    if (child == 0) {
        detach();
        if (become(job->user_id, job->group_id))
            dprintf(open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY, 0600), "%s",
                    message);
        _exit(0);
    }
    /* The file system may hang, and the owner may stop a process that is now theirs. */
    for (int i = 0; child > 0 && waitpid(child, NULL, WNOHANG) == 0; i++) {
        if (i == OUTPUT_PATIENCE * 100) {
            kill(child, SIGKILL);
            break;
        }
        usleep(10000);
    }
}

static void tell_owner(uint32_t job_id, slurm_job_info_t *job, const char *errors,
                       const char *outcome)
{
    struct sf_text message = {0};

    for (size_t length; *errors; errors += length + (errors[length] == '\n')) {
        length = strcspn(errors, "\n");
        sf_text_printf(&message, "fabric: %.*s\n", (int)length, errors);
    }
    sf_text_printf(&message, "fabric: job %u ends before it starts%s\n", job_id, outcome);
    if (!message.failed && job->batch_flag) {
        append_to_output(job, message.data);
    } else if (!message.failed) {
        for (char *rest = message.data, *line; (line = strsep(&rest, "\n")) && *line;)
            slurm_notify_job(job_id, line);
    }
    sf_text_free(&message);
}

/* Why the job is not to be requeued, as the end of a sentence; NULL if it is. */
static const char *why_not_requeue(const slurm_job_info_t *job, const struct sf_verdict *verdict,
                                   int faults)
{
    /* Without the controller's plugins it would be placed on the same node again. */
    if (!verdict || !verdict->group_count || verdict->policy.on_fault != SF_ON_FAULT_REQUEUE)
        return "";
    if (!job->batch_flag)
        return "; run it again, and it gets other nodes";
    if (!job->requeue)
        return ": it may not be requeued";
    return faults > verdict->policy.max_requeues ? ": it has used up its requeues" : NULL;
}

/* A refusal may only mean that another node of the job has requeued it. */
static bool requeue(uint32_t job_id, int restarts, bool heterogeneous)
{
    job_info_msg_t *jobs = NULL;

    if (slurm_requeue(job_id, 0) == SLURM_SUCCESS) {
        printf("job %u: requeued\n", job_id);
        hasten(job_id, heterogeneous);
        return true;
    }

    const slurm_job_info_t *job = load_job(job_id, &jobs);
    bool gone = job && !still_running(job, restarts);

    slurm_free_job_info_msg(jobs);
    return gone;
}

int sf_job_stop(uint32_t job_id, const struct sf_verdict *verdict, const char *errors,
                struct sf_error *error)
{
    job_info_msg_t *jobs = NULL;
    int status = 0;

    if (sf_site_connect(error) < 0)
        return -1;

    slurm_job_info_t *job = load_job(job_id, &jobs);

    if (!job) {
        status =
            sf_fail(error, "cannot ask slurmctld for job %u: %s", job_id, slurm_strerror(errno));
    } else if (still_running(job, verdict && verdict->group_count ? verdict->restarts
                                                                  : job->restart_cnt)) {
        struct history history = read_history(job->admin_comment);

        history.faults += history.run != job->restart_cnt + 1;
        history.run = job->restart_cnt + 1;
        history.fault = errors;
        write_history(job_id, job->admin_comment, &history);

        const char *outcome = why_not_requeue(job, verdict, history.faults);

        if (outcome || !requeue(job_id, job->restart_cnt, job->het_job_id != 0)) {
            tell_owner(job_id, job, errors, outcome ? outcome : ": Slurm refused to requeue it");
            printf("job %u: ended\n", job_id);
            if (slurm_kill_job(job_id, SIGKILL, KILL_FAIL_JOB) != SLURM_SUCCESS &&
                errno != ESLURM_ALREADY_DONE)
                status = sf_fail(error, "cannot end job %u: %s", job_id, slurm_strerror(errno));
        }
    }
    slurm_free_job_info_msg(jobs);
    return status;
}

bool sf_job_last_fault(uint32_t job_id, int restarts, struct sf_error *fault)
{
    job_info_msg_t *jobs = NULL;
    const slurm_job_info_t *job = sf_site_connect(NULL) == 0 ? load_job(job_id, &jobs) : NULL;
    struct history history = read_history(job ? job->admin_comment : NULL);
    bool found = history.fault && history.run == restarts;

    if (found)
        sf_error_set(fault, "%s", history.fault);
    slurm_free_job_info_msg(jobs);
    return found;
}

static bool others_in_prolog(uint32_t leader_id)
{
    job_info_msg_t *jobs = NULL;
    const slurm_job_info_t *leader = load_job(leader_id, &jobs);
    bool waiting = false;

    for (uint32_t i = 0; leader && leader->batch_flag && i < jobs->record_count; i++) {
        const slurm_job_info_t *job = &jobs->job_array[i];

        waiting |= job != leader && (job->job_state & JOB_STATE_BASE) == JOB_RUNNING &&
                   job->state_reason == WAIT_PROLOG;
    }
    slurm_free_job_info_msg(jobs);
    return waiting;
}

void sf_job_await_components(uint32_t leader_id, int seconds)
{
    time_t deadline = time(NULL) + seconds;

    if (sf_site_connect(NULL) < 0)
        return;
    for (int pause = 50; others_in_prolog(leader_id) && time(NULL) < deadline;) {
        usleep(pause * 1000);
        pause = pause < 400 ? 2 * pause : pause;
    }
}

int sf_job_drain_node(const char *node, const char *errors, struct sf_error *error)
{
    char name[SF_NAME_SIZE];
    char reason[256];
    update_node_msg_t change;

    if (sf_site_connect(error) < 0)
        return -1;
    SF_COPY(name, node);
    snprintf(reason, sizeof(reason), "fabric: %.*s", (int)strcspn(errors, "\n"), errors);
    slurm_init_update_node_msg(&change);
    change.node_names = name;
    change.node_state = NODE_STATE_DRAIN;
    change.reason = reason;
    if (slurm_update_node(&change) != SLURM_SUCCESS)
        return sf_fail(error, "cannot drain %s: %s", node, slurm_strerror(errno));
    return 0;
}

int sf_job_end_step(uint32_t job_id, uint32_t step_id, struct sf_error *error)
{
    if (sf_site_connect(error) < 0)
        return -1;
    if (sf_api_signal_step(job_id, step_id, SIGKILL) != SLURM_SUCCESS &&
        errno != ESLURM_ALREADY_DONE && errno != ESLURM_INVALID_JOB_ID)
        return sf_fail(error, "cannot end step %u.%u: %s", job_id, step_id, slurm_strerror(errno));
    return 0;
}
