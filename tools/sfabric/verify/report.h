/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `sfabric verify` found, from a log or from a run, and how it is printed. */
#ifndef SF_CMD_VERIFY_REPORT_H
#define SF_CMD_VERIFY_REPORT_H

#include "plugin/core/check/finding.h"
#include "tools/sfabric/util/command.h"
#include "tools/sfabric/verify/log.h"

/* Starts as {0}, with `log` set. */
struct sf_proof {
    struct sf_log *log;
    struct sf_proof_finding {
        enum sf_finding_id id;
        char *node; /* "" for the job as a whole */
        char *message;
    } * findings;
    int finding_count;
    bool out_of_memory;

    /* Of a run; 0 and NULL for a log. */
    char *library;
    int gpus;
    int mib;
    double gbs;
    double expected_gbs;
};

/* Equal messages about several nodes are printed once. `node` may be NULL. */
void sf_proof_add(struct sf_proof *proof, enum sf_finding_id id, const char *node,
                  const char *format, ...) SF_PRINTF(4, 5);
/* Whether a finding so far makes the command fail. */
bool sf_proof_has_error(const struct sf_proof *proof);
/* Prints on standard output, and returns the command's exit status. */
enum sf_exit sf_proof_print(struct sf_proof *proof, bool json);
/* Frees the log too. */
void sf_proof_free(struct sf_proof *proof);

#endif
