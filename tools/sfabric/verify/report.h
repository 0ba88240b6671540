/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `sfabric verify` found, from a log or from a run, and how it is printed. */
#ifndef SF_CMD_VERIFY_REPORT_H
#define SF_CMD_VERIFY_REPORT_H

#include "plugin/core/util/text.h"
#include "tools/sfabric/util/command.h"
#include "tools/sfabric/verify/log.h"

enum sf_proof_id {
    SF_PROOF_NO_NCCL,
    SF_PROOF_NO_GPU,
    SF_PROOF_NO_VERBS,
    SF_PROOF_NO_VERBS_UNUSED,
    SF_PROOF_TIMEOUT,
    SF_PROOF_RUN_FAILED,
    SF_PROOF_NCCL_ERROR,
    SF_PROOF_MISMATCH,
    SF_PROOF_TCP,
    SF_PROOF_SLOW,
    SF_PROOF_SLOW_NODE,
    SF_PROOF_NOTHING,
    SF_PROOF_NO_GDR,
    SF_PROOF_SHARED_MEMORY,
    SF_PROOF_FEWER_DEVICES,
    SF_PROOF_PARTIAL,
    SF_PROOF_NCCL_WARNING,
    SF_PROOF_NOTE,
    SF_PROOF_ID_COUNT,
};

/* Starts as {0}, with `log` set. */
struct sf_proof {
    struct sf_log *log;
    struct sf_proof_finding {
        enum sf_proof_id id;
        char *node; /* NULL for the job as a whole */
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
void sf_proof_add(struct sf_proof *proof, enum sf_proof_id id, const char *node, const char *format,
                  ...) SF_PRINTF(4, 5);
bool sf_proof_has_error(const struct sf_proof *proof);
/* Prints on standard output, and returns the command's exit status. */
enum sf_exit sf_proof_print(struct sf_proof *proof, bool json);
/* Frees the log too. */
void sf_proof_free(struct sf_proof *proof);

#endif
