/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One look at a node: its facts, and the rest of what the checks need, under a time limit. */
#ifndef SF_CMD_CHECK_SURVEY_H
#define SF_CMD_CHECK_SURVEY_H

#include "plugin/core/check/finding.h"
#include "plugin/core/node/host.h"
#include "tools/sfabric/probe/probe.h"

struct sf_survey {
    struct sf_facts facts;
    struct sf_host host;
};

enum sf_survey_result {
    SF_SURVEY_DONE,
    SF_SURVEY_FAILED,
    SF_SURVEY_TIMED_OUT,
};

/*
 * Probes in a child process, which a wedged driver can hold without holding us. Unless that is
 * done, `survey` is all unknown and `error` says why.
 */
enum sf_survey_result sf_survey_take(struct sf_survey *survey, const struct sf_probe_source *source,
                                     const struct sf_conf *conf, int seconds,
                                     struct sf_error *error);

/* The finding for a survey of `node` that was not done. */
struct sf_finding sf_survey_finding(enum sf_survey_result result, const char *node,
                                    const struct sf_error *error);

/* Keeps the ports' counters, for the next survey to tell which have risen. */
int sf_survey_save_counters(const struct sf_survey *survey, struct sf_error *error);

/* The parts of a survey. `root` is "" for this machine. */
void sf_survey_pci(struct sf_survey *survey, const char *root);
void sf_survey_counters(struct sf_survey *survey, const char *root);

#endif
