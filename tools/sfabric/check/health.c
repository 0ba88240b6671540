/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/health.h"

#include <stdlib.h>

#include "plugin/core/check.h"
#include "plugin/core/extra.h"
#include "tools/sfabric/probe/publish.h"
#include "tools/sfabric/site.h"

/* False if the node has published nothing, in which case it gets no job that needs a fabric. */
static bool load_published(char *node, struct sf_summary *summary)
{
    node_info_msg_t *nodes = NULL;
    size_t length = 0;

    if (sf_site_connect(NULL) < 0 || slurm_load_node_single(&nodes, node, SHOW_ALL) != 0)
        return false;

    const char *text = sf_extra_find(nodes->record_count ? nodes->node_array[0].extra : NULL,
                                     SF_EXTRA_SUMMARY, &length);
    bool loaded = text && sf_summary_parse(summary, text, length, NULL) == 0;

    slurm_free_node_info_msg(nodes);
    return loaded;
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
    int status = 0;

    if (!facts)
        return sf_fail_memory(error);
    *facts = survey->facts;
    SF_COPY(facts->host, node);
    if (result == SF_SURVEY_DONE) {
        judge(survey, node, conf, policy, &findings);
        sf_facts_summarise(facts, &summary);
        sf_check_mark(&findings, facts, &summary);
        status = sf_publish(facts, &summary, error);
    } else if (load_published(facts->host, &summary)) {
        /* The hardware stays on record, so that jobs wait for the node and are not refused. */
        for (int i = 0; i < summary.port_count; i++)
            summary.ports[i].up = false;
        summary.nvlink_fault = true;
        status = sf_publish(facts, &summary, error);
    }
    sf_findings_free(&findings);
    free(facts);
    return status;
}
