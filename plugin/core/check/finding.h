/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that a check can find, by stable id, and lists of what was found. */
#ifndef SF_CHECK_FINDING_H
#define SF_CHECK_FINDING_H

#include "plugin/core/util/json.h"
#include "plugin/core/util/text.h"

enum sf_severity {
    SF_SEVERITY_NOTE,
    SF_SEVERITY_WARNING,
    SF_SEVERITY_ERROR,
};

/* The part of a promise that an error breaks. A job that was promised that part does not start. */
enum sf_breaks {
    SF_BREAKS_NOTHING,
    SF_BREAKS_NETWORK,
    SF_BREAKS_NVLINK,
    SF_BREAKS_GDR,
    SF_BREAKS_ALL,
};

enum sf_finding_scope {
    SF_SCOPE_JOB,       /* alike on all nodes, so one of them says it */
    SF_SCOPE_NODE,      /* each node says its own */
    SF_SCOPE_PUBLISHED, /* a node's own, which the controller cannot tell from the plain facts */
};

/* NAME, id, severity, what it breaks, scope. Ids are a contract: docs/findings.md. */
#define SF_FINDING_TABLE(ROW)                                              \
    ROW(NO_VERDICT, "no-verdict", ERROR, ALL, JOB)                         \
    ROW(NO_CONTROLLER, "no-controller", NOTE, NOTHING, JOB)                \
    ROW(REACH_ASSUMED, "reach-assumed", NOTE, NOTHING, JOB)                \
    ROW(REQUEUED, "requeued", NOTE, NOTHING, JOB)                          \
    ROW(STEP_REQUEST, "step-request", ERROR, ALL, JOB)                     \
    ROW(UNCHECKED, "unchecked", ERROR, ALL, NODE)                          \
    ROW(PROBE_FAILED, "probe-failed", ERROR, ALL, NODE)                    \
    ROW(PROBE_TIMEOUT, "probe-timeout", ERROR, ALL, NODE)                  \
    ROW(RAILS_FEW, "rails-few", ERROR, NETWORK, NODE)                      \
    ROW(PORT_MISSING, "port-missing", ERROR, NETWORK, NODE)                \
    ROW(PORT_DOWN, "port-down", ERROR, NETWORK, NODE)                      \
    ROW(PORT_LAYER, "port-layer", ERROR, NETWORK, NODE)                    \
    ROW(PORT_WIDTH, "port-width", ERROR, NETWORK, NODE)                    \
    ROW(PORT_SLOW, "port-slow", ERROR, NETWORK, NODE)                      \
    ROW(PORT_ERRORS, "port-errors", WARNING, NOTHING, NODE)                \
    ROW(PORT_UNUSED, "port-unused", NOTE, NOTHING, NODE)                   \
    ROW(PKEY_MISSING, "pkey-missing", ERROR, NETWORK, PUBLISHED)           \
    ROW(PKEY_INDEX, "pkey-index", ERROR, NETWORK, PUBLISHED)               \
    ROW(GID_MISSING, "gid-missing", WARNING, NOTHING, NODE)                \
    ROW(INTERFACE_MISSING, "interface-missing", ERROR, NETWORK, PUBLISHED) \
    ROW(INTERFACE_UNKNOWN, "interface-unknown", WARNING, NOTHING, NODE)    \
    ROW(PCIE_SLOW, "pcie-slow", ERROR, NETWORK, PUBLISHED)                 \
    ROW(GPU_PCIE_SLOW, "gpu-pcie-slow", ERROR, NOTHING, NODE)              \
    ROW(GDR_MISSING, "gdr-missing", ERROR, GDR, NODE)                      \
    ROW(GDR_MECHANISM, "gdr-mechanism", NOTE, NOTHING, NODE)               \
    ROW(ACS_REDIRECT, "acs-redirect", ERROR, GDR, PUBLISHED)               \
    ROW(ACS_VIRTUAL, "acs-virtual", NOTE, NOTHING, NODE)                   \
    ROW(ACS_UNKNOWN, "acs-unknown", NOTE, NOTHING, NODE)                   \
    ROW(IOMMU_TRANSLATES, "iommu-translates", WARNING, NOTHING, NODE)      \
    ROW(GPU_MISSING, "gpu-missing", ERROR, NVLINK, NODE)                   \
    ROW(NVML_FAILED, "nvml-failed", ERROR, NVLINK, PUBLISHED)              \
    ROW(NVLINK_DOWN, "nvlink-down", ERROR, NVLINK, NODE)                   \
    ROW(NVLINK_GROUP, "nvlink-group", ERROR, NVLINK, NODE)                 \
    ROW(FABRIC_MANAGER, "fabric-manager", ERROR, NVLINK, PUBLISHED)        \
    ROW(NVLINK_CLIQUE, "nvlink-clique", ERROR, NVLINK, PUBLISHED)          \
    ROW(NVLINK_DOMAIN, "nvlink-domain", ERROR, NVLINK, NODE)               \
    ROW(IMEX_DAEMON, "imex-daemon", ERROR, NVLINK, PUBLISHED)              \
    ROW(IMEX_CHANNEL, "imex-channel", ERROR, NVLINK, NODE)                 \
    ROW(DEVICE_BLOCKED, "device-blocked", ERROR, NETWORK, PUBLISHED)       \
    ROW(MEMLOCK_LOW, "memlock-low", ERROR, NETWORK, NODE)                  \
    ROW(MEMLOCK_LIMITED, "memlock-limited", WARNING, NOTHING, NODE)        \
    ROW(GPUS_HIDDEN, "gpus-hidden", WARNING, NOTHING, JOB)                 \
    ROW(RDMA_DISABLED, "rdma-disabled", ERROR, NETWORK, JOB)               \
    ROW(P2P_DISABLED, "p2p-disabled", ERROR, NVLINK, JOB)                  \
    ROW(GDR_DISABLED, "gdr-disabled", ERROR, GDR, JOB)                     \
    ROW(MNNVL_DISABLED, "mnnvl-disabled", WARNING, NOTHING, JOB)           \
    ROW(NET_MISMATCH, "net-mismatch", ERROR, NETWORK, JOB)                 \
    ROW(LIST_SYNTAX, "list-syntax", ERROR, NOTHING, JOB)                   \
    ROW(LIST_PREFIX, "list-prefix", ERROR, NOTHING, JOB)                   \
    ROW(LIST_UNMATCHED, "list-unmatched", WARNING, NOTHING, JOB)           \
    ROW(HCA_NONE, "hca-none", ERROR, NETWORK, NODE)                        \
    ROW(HCA_MIXED, "hca-mixed", ERROR, NOTHING, JOB)                       \
    ROW(HCA_FOREIGN, "hca-foreign", WARNING, NOTHING, JOB)                 \
    ROW(HCA_PARTIAL, "hca-partial", WARNING, NOTHING, JOB)                 \
    ROW(HCA_PER_RANK, "hca-per-rank", ERROR, NOTHING, JOB)                 \
    ROW(IFNAME_NONE, "ifname-none", ERROR, NETWORK, NODE)                  \
    ROW(IFNAME_LOOPBACK, "ifname-loopback", ERROR, NOTHING, JOB)           \
    ROW(IFNAME_UNFIT, "ifname-unfit", WARNING, NOTHING, JOB)               \
    ROW(GID_INDEX_SET, "gid-index-set", WARNING, NOTHING, JOB)             \
    ROW(GID_INDEX_BAD, "gid-index-bad", ERROR, NOTHING, NODE)              \
    ROW(PKEY_SETTING, "pkey-setting", ERROR, NOTHING, NODE)                \
    ROW(TOPO_FILE_MISSING, "topo-file-missing", ERROR, NOTHING, NODE)      \
    ROW(NOT_A_NUMBER, "not-a-number", ERROR, NOTHING, JOB)                 \
    ROW(UNKNOWN_VALUE, "unknown-value", WARNING, NOTHING, JOB)             \
    ROW(RISKY_SETTING, "risky-setting", WARNING, NOTHING, JOB)             \
    ROW(MISSPELT_NAME, "misspelt-name", WARNING, NOTHING, JOB)             \
    ROW(DEAD_NAME, "dead-name", WARNING, NOTHING, JOB)                     \
    ROW(CONF_SYNTAX, "conf-syntax", WARNING, NOTHING, JOB)                 \
    ROW(VALUE_UNKNOWABLE, "value-unknowable", NOTE, NOTHING, JOB)

enum sf_finding_id {
#define SF_FINDING_NAME(name, id, severity, breaks, scope) SF_FINDING_##name,
    SF_FINDING_TABLE(SF_FINDING_NAME) SF_FINDING_KINDS
#undef SF_FINDING_NAME
};

struct sf_finding_kind {
    const char *id;
    enum sf_severity severity;
    enum sf_breaks breaks;
    enum sf_finding_scope scope;
};

extern const struct sf_finding_kind sf_finding_kinds[SF_FINDING_KINDS];

struct sf_finding {
    const struct sf_finding_kind *kind;
    enum sf_severity severity; /* the kind's, or less for this job or site */
    bool stops;                /* it breaks what this job was promised */
    bool own;                  /* other nodes may not have found it */
    uint64_t ports;            /* the ports at fault, by index in the node's facts */
    char message[sizeof(struct sf_error)];
};

#define SF_MAX_FINDINGS 256

/* Starts as {0}. A finding for which there is no room is counted, and still stops a launch. */
struct sf_findings {
    struct sf_finding *items;
    int count;
    int dropped;
    bool stops;
    bool errors;
};

/* A finding as its row in the table has it. The message is defused. */
struct sf_finding sf_finding_make(enum sf_finding_id id, const char *format, ...) SF_PRINTF(2, 3);
/* Appends "SEVERITY: MESSAGE [ID]". */
void sf_finding_format(const struct sf_finding *finding, struct sf_text *text);
/* "note", "warning" or "error". */
const char *sf_severity_key(enum sf_severity severity);

/* Appends a copy, unless the list holds the same message. */
void sf_findings_add(struct sf_findings *findings, struct sf_finding finding);
void sf_findings_free(struct sf_findings *findings);

/* Adds or reads the member "findings". Ids that this build does not know are passed over. */
void sf_findings_to_json(const struct sf_findings *findings, struct json_object *json);
void sf_findings_from_json(struct sf_findings *findings, struct json_object *json);

#endif
