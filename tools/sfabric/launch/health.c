/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/launch/health.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plugin/core/check/check.h"
#include "plugin/core/check/launch.h"
#include "plugin/slurm/api_node.h"
#include "tools/sfabric/launch/publish.h"
#include "tools/sfabric/util/command.h"
#include "tools/sfabric/util/site.h"

static void check_node(const struct sf_hardware *hardware, const char *node,
                       const struct sf_conf *conf, const struct sf_policy *policy, bool live,
                       struct sf_findings *findings)
{
    struct sf_verdict verdict = sf_plan_local_verdict(NULL, policy, 2);
    struct sf_plan plan;

    sf_plan_init(&plan, node, &hardware->facts, &verdict, SF_ALL_GPUS);
    /* With the map, the controller may choose ports that the node would not. */
    sf_check_run(&(struct sf_check){.plan = &plan,
                                    .findings = findings,
                                    .host = &hardware->host,
                                    .declared = sf_conf_find_node(conf, node),
                                    .root = live ? "" : NULL,
                                    .every_port = true},
                 SF_STAGE_NODE);
}

static bool has_rights_of_prolog(void)
{
    struct stat status;

    return geteuid() == 0 || (stat(SF_STATE_DIR, &status) == 0 && status.st_uid == geteuid());
}

/* Sets the summary's obstacle: by trying what a launch needs or, if we cannot, as it was. */
static int find_obstacle(struct sf_summary *summary, const char *node, bool live,
                         struct sf_error *error)
{
    struct sf_summary published;
    struct sf_error cause;

    if (!live || !has_rights_of_prolog()) {
        if (sf_api_load_summary(node, &published, error) < 0)
            return -1;
        summary->obstacle = published.obstacle;
    } else if (sf_launch_test_directory(&cause) < 0) {
        sf_command_error("%s cannot check launches: %s", node, cause.text);
        summary->obstacle = SF_OBSTACLE_RECORD;
    }
    return 0;
}

/* The hardware stays on record, so that jobs wait for the node and are not refused. */
static int summarise_failure(struct sf_summary *summary, const char *node, struct sf_error *error)
{
    if (sf_api_load_summary(node, summary, error) < 0)
        return -1;
    summary->obstacle = SF_OBSTACLE_PROBE;
    /* A controller of release 0.1.0 knows no obstacles. */
    for (int i = 0; i < summary->port_count; i++)
        summary->ports[i].up = false;
    summary->nvlink_fault = true;
    return 0;
}

int sf_health_publish(const struct sf_hardware *hardware, enum sf_hardware_result result,
                      const char *node, const struct sf_conf *conf, const struct sf_policy *policy,
                      bool live, struct sf_error *error)
{
    struct sf_facts *facts = malloc(sizeof(*facts));
    struct sf_findings findings = {0};
    struct sf_summary summary;
    struct sf_error cache_error;
    int status = -1;

    if (!facts)
        return sf_fail_memory(error);
    *facts = hardware->facts;
    SF_COPY(facts->host, node);

    bool cached = sf_publish_facts(facts, &cache_error) == 0;

    if (sf_site_connect(error) < 0)
        goto done;
    if (result == SF_HARDWARE_DONE) {
        check_node(hardware, node, conf, policy, live, &findings);
        sf_facts_summarise(facts, &summary);
        sf_check_mark(&findings, facts, &summary);
        status = find_obstacle(&summary, node, live, error);
    } else {
        status = summarise_failure(&summary, node, error);
    }
    if (status == 0)
        status = sf_api_publish_summary(node, &summary, error);
    if (status == 0 && !cached)
        status = sf_fail(error, "%s", cache_error.text);
done:
    sf_findings_free(&findings);
    free(facts);
    return status;
}
