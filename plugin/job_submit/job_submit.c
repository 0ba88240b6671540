/* SPDX-License-Identifier: GPL-2.0-or-later */
/* job_submit/fabric: refuses or reshapes, at submission, a job whose request can never be kept. */
#include <ctype.h>
#include <string.h>

#include "plugin/core/place_explain.h"
#include "plugin/job_submit/admission.h"
#include "plugin/slurm/environ.h"

const char plugin_name[] = "slurm-fabric's admission of jobs";
const char plugin_type[] = "job_submit/fabric";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

int job_submit(job_desc_msg_t *desc, uint32_t uid, char **message);
int job_modify(job_desc_msg_t *desc, job_record_t *record, uint32_t uid SF_MODIFY_MESSAGE);
SF_FINI_TYPE fini(void);

SF_FINI_TYPE fini(void)
{
    sf_view_fini();
    return SF_FINI_VALUE;
}

/* The value after --fabric on one #SBATCH line, which the caller passes to xfree; or NULL. */
static char *option_on_line(const char *line, const char *end)
{
    bool wanted = false;

    for (const char *p = line; p < end;) {
        struct sf_text word = {0};
        char *value = NULL;
        char quote = 0;

        while (p < end && isspace((unsigned char)*p))
            p++;
        for (; p < end && (quote || (!isspace((unsigned char)*p) && *p != '#')); p++) {
            if (*p == quote || (!quote && (*p == '"' || *p == '\'')))
                quote = quote ? '\0' : *p;
            else
                sf_text_append(&word, p, 1);
        }
        if (wanted || strncmp(sf_text_get(&word), "--fabric=", 9) == 0)
            value = xstrdup(sf_text_get(&word) + (wanted ? 0 : 9));
        wanted = strcmp(sf_text_get(&word), "--fabric") == 0;
        sf_text_free(&word);
        if (value || (p < end && *p == '#'))
            return value;
    }
    return NULL;
}

/* The last --fabric among the #SBATCH lines before the script's first command. */
static char *option_in_script(const char *script)
{
    char *value = NULL;

    for (const char *line = script; line && *line;) {
        const char *end = line + strcspn(line, "\n");
        const char *first = line + strspn(line, " \t\r");
        char *found = NULL;

        if (first < end && *first != '#')
            break;
        if (strncmp(line, "#SBATCH", 7) == 0) {
            first = line + 7 + strspn(line + 7, " \t");
            if (strncmp(first, "hetjob", 6) == 0 || strncmp(first, "packjob", 7) == 0)
                break;
            found = option_on_line(first, end);
        }
        if (found) {
            xfree(value);
            value = found;
        }
        line = *end ? end + 1 : NULL;
    }
    return value;
}

/*
 * slurmrestd runs no SPANK plugin and reads no #SBATCH line for one, so a request that came that
 * way is in the job's environment or its script.
 */
static void adopt_request(job_desc_msg_t *desc)
{
    if (sf_environ_request(desc->spank_job_env, desc->spank_job_env_size))
        return;

    const char *given = sf_environ_get(desc->environment, desc->env_size, SF_REQUEST_VARIABLE);
    char *text = given ? xstrdup(given) : option_in_script(desc->script);

    if (text)
        sf_environ_set(&desc->spank_job_env, &desc->spank_job_env_size, SF_REQUEST_VARIABLE, text);
    xfree(text);
}

static bool has_defaults(const struct sf_conf *conf)
{
    return conf && (conf->partition_count || !sf_request_is_none(&conf->default_request));
}

static int first_job_matches(void *item, void *context)
{
    *(bool *)context = sf_slurm_layout_matches(item);
    return -1;
}

/* Why no promise can be made at all, or NULL. */
static const char *unready(const struct sf_view *view)
{
    if (!xstrstr(slurm_conf.select_type, "fabric"))
        return "slurm.conf lacks SelectType=select/cons_tres_fabric";
    if (!(slurm_conf.prolog_flags & PROLOG_FLAG_ALLOC))
        return "slurm.conf lacks PrologFlags=Alloc,DeferBatch";
    return view->cluster ? NULL : view->problem;
}

static bool layout_matches(void)
{
    bool matches = sf_slurm_layout_matches(NULL);

    if (matches)
        list_for_each_ro(job_list, first_job_matches, &matches);
    return matches;
}

/* Adds each line to what other plugins have to say. */
static void tell(char **message, const struct sf_text *text)
{
    for (const char *line = sf_text_get(text); message && *line;) {
        int length = (int)strcspn(line, "\n");

        xstrfmtcat(*message, "%sfabric: %.*s", *message ? "\n" : "", length, line);
        line += length + (line[length] == '\n');
    }
}

static int judge(const struct sf_subject *subject, uint32_t uid, struct sf_text *text)
{
    const struct sf_view *view = subject->view;
    const char *problem = unready(view);
    int rc = ESLURM_NOT_SUPPORTED;

    if (problem)
        sf_text_printf(
            text, "%s\nno promise can be made until the admin mends that; see sfabric doctor\n",
            problem);
    else
        rc = sf_admit(subject, text);
    if (!view->conf || !view->conf->policy.report_only)
        return rc;
    if (text->length)
        info("fabric: report: a job of uid %u would be %s: %.*s", uid, rc ? "refused" : "told",
             (int)strcspn(text->data, "\n"), text->data);
    sf_text_free(text);
    return SLURM_SUCCESS;
}

/* `sfabric explain` asks by a submission, which is always refused with the answer as its message.
 */
static int explain(job_desc_msg_t *desc, const char *question, uint32_t uid, struct sf_text *text)
{
    const struct sf_subject subject = {sf_view_acquire(SF_VIEW_CLUSTER), desc};

    sf_text_puts(text, SF_EXPLAIN_HEADING "\n");
    if (unready(subject.view))
        sf_text_printf(text, SF_EXPLAIN_NEVER "%s\n", unready(subject.view));
    else if (isdigit((unsigned char)*question))
        sf_explain_job(subject.view, question, uid, text);
    else
        sf_explain_submission(&subject, text);
    sf_view_release();
    return ESLURM_NOT_SUPPORTED;
}

static int submit(job_desc_msg_t *desc, uint32_t uid, struct sf_text *text)
{
    const char *question = sf_environ_get(desc->environment, desc->env_size, SF_EXPLAIN_VARIABLE);
    const char *given = sf_environ_request(desc->spank_job_env, desc->spank_job_env_size);
    struct sf_request request = {0};
    struct sf_error failure;

    if (given && sf_request_parse(&request, given, &failure) < 0) {
        sf_text_printf(text, "%s\n", failure.text);
        return ESLURM_NOT_SUPPORTED;
    }

    const struct sf_conf *conf = sf_view_acquire(SF_VIEW_CONF)->conf;
    bool by_default = !given && has_defaults(conf);
    bool report = conf && conf->policy.report_only;

    sf_view_release();
    if (!question && !by_default && sf_request_is_none(&request))
        return SLURM_SUCCESS;
    if (!layout_matches()) {
        if (!given && !question)
            return SLURM_SUCCESS;
        sf_text_puts(text,
                     "the plugins were built for another slurmctld, so no promise can be made\n");
        return ESLURM_NOT_SUPPORTED;
    }
    if (by_default)
        sf_environ_set(&desc->spank_job_env, &desc->spank_job_env_size, SF_DEFAULT_VARIABLE, "1");
    if (report)
        sf_environ_set(&desc->spank_job_env, &desc->spank_job_env_size, SF_REPORT_VARIABLE, "1");
    if (question)
        return explain(desc, question, uid, text);

    const struct sf_subject subject = {sf_view_acquire(SF_VIEW_CLUSTER), desc};
    int rc = given || !unready(subject.view) ? judge(&subject, uid, text) : SLURM_SUCCESS;

    sf_view_release();
    return rc;
}

int job_submit(job_desc_msg_t *desc, uint32_t uid, char **message)
{
    struct sf_text text = {0};

    sf_environ_strip(desc->spank_job_env, &desc->spank_job_env_size, NULL);
    adopt_request(desc);
    sf_admit_begin(desc);

    int rc = submit(desc, uid, &text);

    tell(message, &text);
    sf_text_free(&text);
    return rc;
}

/* Whether an update could change where the job fits. Any other must work whatever its request. */
static bool moves_job(const job_desc_msg_t *desc)
{
    return desc->min_nodes != NO_VAL || desc->max_nodes != NO_VAL || desc->num_tasks != NO_VAL ||
           desc->shared != NO_VAL16 || desc->partition || desc->req_nodes || desc->exc_nodes ||
           desc->features || desc->reservation || desc->tres_per_job || desc->tres_per_node ||
           desc->tres_per_task;
}

int job_modify(job_desc_msg_t *desc, job_record_t *record, uint32_t uid SF_MODIFY_MESSAGE)
{
    struct sf_text text = {0};

    if (!sf_slurm_layout_matches(record) || !IS_JOB_PENDING(record) || !record->details ||
        !moves_job(desc) || !sf_job_may_request(record->spank_job_env, record->spank_job_env_size))
        return SLURM_SUCCESS;

    const struct sf_subject subject = {sf_view_acquire(SF_VIEW_CLUSTER), desc, record};
    int rc = unready(subject.view) ? SLURM_SUCCESS : judge(&subject, uid, &text);

    sf_view_release();
    if (rc != SLURM_SUCCESS) {
        info("fabric: update of JobId=%u refused: %.*s", record->job_id,
             (int)strcspn(sf_text_get(&text), "\n"), sf_text_get(&text));
        tell(SF_MODIFY_MESSAGE_OR_NULL, &text);
    }
    sf_text_free(&text);
    return rc;
}
