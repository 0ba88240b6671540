/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/policy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/file.h"
#include "plugin/core/util/intern.h"
#include "plugin/slurm/internal.h"

#define SAVE_RETRY_SECONDS 3

/* Parses what was read. NULL, with the reason in content->problem and a retry due, if it is bad. */
static struct sf_conf *parse(struct sf_watch *watch, struct sf_content *content)
{
    struct sf_error problem = content->problem;
    struct sf_conf *conf = NULL;

    if (content->text && !content->length)
        sf_error_set(&problem, "%s is empty", watch->path);
    else if (content->text)
        conf = sf_conf_parse(content->text, content->length, watch->path, &problem);
    problem.text[strcspn(problem.text, "\n")] = '\0';
    content->problem = problem;
    if (!conf)
        sf_watch_retry(watch);
    return conf;
}

static bool is_absent(const struct sf_content *content)
{
    return content->text ? !content->length : content->failure == ENOENT;
}

/* Puts a good file in force, and takes its text. Returns `conf`, or frees it if nothing is new. */
static struct sf_conf *adopt(struct sf_policy_file *policy, struct sf_content *content,
                             struct sf_conf *conf)
{
    if (policy->text && policy->length == content->length &&
        memcmp(policy->text, content->text, content->length) == 0) {
        sf_conf_destroy(conf);
        return NULL;
    }
    free(policy->text);
    policy->text = content->text;
    policy->length = content->length;
    policy->digest = sf_conf_outline(policy->text).digest;
    policy->report_only = conf->policy.report_only;
    content->text = NULL;
    return conf;
}

/* Returns whether the file, or what we made of it, differs from the last time. */
static bool read_own(struct sf_policy_file *policy, struct sf_conf **conf)
{
    struct sf_content content;

    if (!sf_watch_read(&policy->own, SF_CONF_MAX_BYTES, &content))
        return false;

    struct sf_conf *parsed = parse(&policy->own, &content);
    uint64_t fingerprint = content.text ? sf_intern_hash(content.text, content.length) : 0;
    bool changed = fingerprint != policy->fingerprint ||
                   strcmp(content.problem.text, policy->problem.text) != 0;

    policy->fingerprint = fingerprint;
    policy->problem = content.problem;
    policy->absent = is_absent(&content);
    policy->may_bind = !content.text || sf_conf_outline(content.text).may_bind;
    if (parsed) {
        *conf = adopt(policy, &content, parsed);
        policy->unsaved |= changed;
        /* Should the file go, the saved copy is to be read whether or not it has changed. */
        policy->saved.urgent = true;
    }
    free(content.text);
    return changed;
}

/* Returns whether anything changed. */
static bool read_saved(struct sf_policy_file *policy, struct sf_conf **conf)
{
    struct sf_content content;

    if (!sf_watch_read(&policy->saved, SF_CONF_MAX_BYTES, &content))
        return false;

    struct sf_conf *parsed = parse(&policy->saved, &content);

    if (is_absent(&content))
        *content.problem.text = '\0';

    bool changed = strcmp(content.problem.text, policy->saved_problem.text) != 0;

    policy->saved_problem = content.problem;
    if (parsed) {
        *conf = adopt(policy, &content, parsed);
        policy->unsaved = false;
    }
    policy->saved_is_new = *conf != NULL;
    free(content.text);
    return changed || *conf;
}

static enum sf_conf_origin find_origin(const struct sf_policy_file *policy)
{
    if (!*policy->problem.text)
        return SF_CONF_FROM_FILE;
    if (policy->text && policy->absent && !policy->digest)
        return SF_CONF_FROM_DEFAULTS;
    if (policy->text)
        return SF_CONF_FROM_SAVED;
    if (policy->origin == SF_CONF_FROM_DEFAULTS)
        return SF_CONF_FROM_DEFAULTS;
    if (policy->absent && !*policy->saved_problem.text)
        return SF_CONF_FROM_DEFAULTS;
    return SF_CONF_FROM_NOWHERE;
}

void sf_policy_log(const struct sf_policy_file *policy)
{
    const char *mode = policy->report_only ? "report" : "enforce";

    if (policy->origin == SF_CONF_FROM_FILE) {
        info("fabric: read %s: Mode=%s", policy->own.path, mode);
        return;
    }
    if (policy->saved_is_new)
        info("fabric: read %s: Mode=%s", policy->saved.path, mode);
    if (*policy->saved_problem.text)
        error("fabric: %s", policy->saved_problem.text);
    if (policy->origin == SF_CONF_FROM_NOWHERE)
        error("fabric: %s; no job with --fabric will run", policy->problem.text);
    else if (policy->origin == SF_CONF_FROM_DEFAULTS && policy->absent)
        info("fabric: %s is absent or empty; the defaults are in use", policy->own.path);
    else
        error("fabric: %s; the last good one stays in use", policy->problem.text);
}

bool sf_policy_update(struct sf_policy_file *policy, bool in_control, struct sf_conf **conf)
{
    *conf = NULL;
    policy->saved_is_new = false;

    bool changed = read_own(policy, conf);
    bool ours_is_newer = in_control && policy->unsaved;

    if (!policy->own.read_once)
        return false;
    if (*policy->problem.text && !ours_is_newer && read_saved(policy, conf))
        changed = true;
    /* A saved copy that changed under our eyes has not been read yet, and is not to be skipped. */
    if (*policy->problem.text && !policy->text && !policy->saved.read_once)
        return false;

    enum sf_conf_origin origin = find_origin(policy);

    if (origin == SF_CONF_FROM_DEFAULTS && policy->origin == SF_CONF_FROM_NOWHERE && !*conf) {
        *conf = sf_conf_parse("", 0, policy->own.path, NULL);
        if (!*conf)
            origin = SF_CONF_FROM_NOWHERE;
    }
    if (!changed && origin == policy->origin && policy->settled)
        return false;
    policy->settled = true;
    policy->origin = origin;
    return true;
}

bool sf_policy_save(struct sf_policy_file *policy)
{
    struct sf_error failure = {""};

    if (!policy->unsaved || sf_watch_clock() < policy->save_at)
        return false;
    if (sf_file_replace(policy->saved.path, policy->text, policy->length, 0600, &failure) == 0)
        policy->unsaved = false;
    else
        policy->save_at = sf_watch_clock() + SAVE_RETRY_SECONDS;
    if (strcmp(failure.text, policy->save_error.text) == 0)
        return false;
    if (policy->unsaved)
        error("fabric: %s; a restart without a good " SF_CONF_NAME " would lose these settings",
              failure.text);
    policy->save_error = failure;
    return true;
}

void sf_policy_free(struct sf_policy_file *policy)
{
    free(policy->text);
}
