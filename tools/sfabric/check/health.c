/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/health.h"

#include <stdlib.h>

#include "plugin/core/check.h"
#include "plugin/core/file.h"
#include "tools/sfabric/probe/publish.h"

#define CACHE_LIMIT (4 << 20)

static int load_cache(struct sf_facts *facts, struct sf_error *error)
{
    size_t length = 0;
    char *text = sf_file_read_regular(SF_FACTS_CACHE, CACHE_LIMIT, &length, error);
    struct json_object *json =
        text ? sf_json_parse(text, length, SF_FACTS_CACHE, "facts", SF_FACTS_FORMAT, error) : NULL;
    int status = json ? sf_facts_from_json(facts, json, error) : -1;

    json_object_put(json);
    free(text);
    return status;
}

static void judge(const struct sf_survey *survey, const char *node, const struct sf_conf *conf,
                  const struct sf_policy *policy, struct sf_findings *findings)
{
    struct sf_verdict verdict = sf_plan_local_verdict(NULL, policy, 2);
    struct sf_plan plan;

    sf_plan_init(&plan, node, &survey->facts, &verdict, SF_ALL_GPUS);
    /* With the map, the controller may choose ports that the node would not. */
    sf_check_run(&(struct sf_check){.plan = &plan,
                                    .findings = findings,
                                    .host = &survey->host,
                                    .declared = sf_conf_find_node(conf, node),
                                    .every_port = true},
                 SF_STAGE_NODE);
}

int sf_health_publish(const struct sf_survey *survey, enum sf_survey_result result,
                      const char *node, const struct sf_conf *conf, const struct sf_policy *policy,
                      struct sf_error *error)
{
    struct sf_facts *facts = malloc(sizeof(*facts));
    struct sf_findings findings = {0};
    struct sf_summary summary;

    if (!facts)
        return sf_fail_memory(error);
    *facts = survey->facts;
    if (result == SF_SURVEY_DONE) {
        judge(survey, node, conf, policy, &findings);
    } else {
        /* The hardware stays on record, so that jobs wait for the node and are not refused. */
        sf_findings_add(&findings, sf_finding_make(SF_FINDING_PROBE_FAILED, "%s", node));
        if (load_cache(facts, NULL) < 0)
            *facts = survey->facts;
    }
    SF_COPY(facts->host, node);
    sf_facts_summarise(facts, &summary);
    sf_check_mark(&findings, facts, &summary);

    int status = sf_publish(facts, &summary, error);

    sf_findings_free(&findings);
    free(facts);
    return status;
}
