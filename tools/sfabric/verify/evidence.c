/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The wording of NCCL's messages, from 2.3 on. */
#include "tools/sfabric/verify/evidence.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/text.h"

#define DIGITS "0123456789"
#define WORD DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"
#define SET " set by environment to "

static bool starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void copy_span(char *buffer, size_t size, const char *text, size_t length)
{
    while (length && text[length - 1] == ' ')
        length--;
    snprintf(buffer, size, "%.*s", (int)length, text);
}

static void note(struct sf_evidence *evidence, enum sf_clue clue)
{
    evidence->clues |= 1U << clue;
}

static void read_version(struct sf_evidence *evidence, const char *message, const char *rest)
{
    (void)message;
    if (isdigit((unsigned char)*rest))
        copy_span(evidence->version, sizeof(evidence->version), rest, strspn(rest, DIGITS "."));
}

static void read_network(struct sf_evidence *evidence, const char *message, const char *rest)
{
    /* Other output may follow on the line, and only this vendor's name has a space in it. */
    size_t vendor = starts(rest, "AWS ") ? strlen("AWS ") : 0;

    (void)message;
    copy_span(evidence->network, sizeof(evidence->network), rest,
              vendor + strspn(rest + vendor, WORD));
}

static void read_interface(struct sf_evidence *evidence, const char *message, const char *rest)
{
    (void)message;
    if (starts(rest, "[0]"))
        rest += strlen("[0]");
    copy_span(evidence->interface, sizeof(evidence->interface), rest, strspn(rest, WORD "."));
}

/* " [0]mlx5_0:1/IB [1]mlx5_3:1:0:0/RoCE [RO]; OOB ..."; the list may be empty. */
static void read_devices(struct sf_evidence *evidence, const char *message, const char *rest)
{
    char list[sizeof(evidence->devices)] = "";
    size_t used = 0;
    int count = 0;

    if (!starts(message, "NET/") || starts(message, "NET/Socket"))
        return;
    for (; (rest = strchr(rest, '[')); rest++) {
        char name[SF_NAME_SIZE];
        char port[4];
        int end = 0;

        if (sscanf(rest, "[%*[0-9]]%63[^:/ ]:%3[0-9]%n", name, port, &end) != 2)
            continue;
        const char *layer = rest + end + strspn(rest + end, DIGITS ":-");

        if (starts(layer, "/IB"))
            evidence->infiniband = true;
        if (starts(layer, "/RoCE"))
            evidence->roce = true;
        count++;
        if (used + strlen(name) + strlen(port) + 2 < sizeof(list))
            used +=
                snprintf(list + used, sizeof(list) - used, "%s%s:%s", used ? "," : "", name, port);
    }
    if (count > evidence->device_count) {
        evidence->device_count = count;
        SF_COPY(evidence->devices, list);
    }
}

static void count_network(struct sf_evidence *evidence, const char *message, const char *rest)
{
    size_t length = strspn(rest, WORD " ");
    char backend[sizeof(evidence->network)];

    /* Without the device's number the line was cut short, and might have gone on to GDRDMA. */
    if (rest[length] != '/' || !isdigit((unsigned char)rest[length + 1]))
        return;
    copy_span(backend, sizeof(backend), rest, length);
    if (!evidence->network[0])
        SF_COPY(evidence->network, backend);
    rest += length + 1;
    rest += strspn(rest, DIGITS "()");

    if (strcasestr(backend, "socket") || sf_evidence_has(evidence, SF_CLUE_PLUGIN_TCP)) {
        evidence->connections[SF_PATH_TCP]++;
    } else if (starts(rest, "/GDRDMA")) {
        evidence->connections[SF_PATH_GDR]++;
    } else {
        evidence->connections[SF_PATH_HOST]++;
        if (!strstr(message, "[send]"))
            evidence->host_receives++;
    }
}

static void read_connection(struct sf_evidence *evidence, const char *message, const char *rest)
{
    static const struct {
        const char *prefix;
        enum sf_path path;
    } paths[] = {
        {"P2P/MNNVL", SF_PATH_MNNVL},          {"P2P/", SF_PATH_P2P},         {"SHM", SF_PATH_SHM},
        {"direct shared memory", SF_PATH_SHM}, {"COLLNET/", SF_PATH_COLLNET},
    };

    if (starts(rest, "NET/")) {
        count_network(evidence, message, rest + strlen("NET/"));
        return;
    }
    for (size_t i = 0; i < SF_COUNT(paths); i++) {
        if (starts(rest, paths[i].prefix)) {
            evidence->connections[paths[i].path]++;
            return;
        }
    }
}

/* Pattern 4 is the ring. Only its type tells NVLink from PCIe: "via P2P" covers both. */
static void read_plan(struct sf_evidence *evidence, const char *message, const char *rest)
{
    const char *type = strstr(rest, ", type ");

    if (!type || strstr(message, "nChannels 0,"))
        return;
    type += strlen(", type ");
    if (starts(type, "NV"))
        note(evidence, SF_CLUE_PLAN_NVLINK);
    else if (!starts(type, "LOC"))
        note(evidence, SF_CLUE_PLAN_PCIE);
}

static void read_job_nodes(struct sf_evidence *evidence, const char *message, const char *rest)
{
    long count = strtol(rest, NULL, 10);

    if (starts(message, "comm ") && count > evidence->job_nodes && count <= SF_MAX_NODES)
        evidence->job_nodes = (int)count;
}

static void read_hca_setting(struct sf_evidence *evidence, const char *message, const char *rest)
{
    (void)message;
    SF_COPY(evidence->hca_setting, rest);
}

static void read_absent_plugin(struct sf_evidence *evidence, const char *message, const char *rest)
{
    const char *end = strstr(rest, ".so");

    (void)message;
    if (end)
        copy_span(evidence->absent_plugin, sizeof(evidence->absent_plugin), rest,
                  end + strlen(".so") - rest);
}

/* A message either has a reader, which gets the text after the match, or is a clue. */
static const struct info {
    const char *text;
    void (*read)(struct sf_evidence *evidence, const char *message, const char *rest);
    enum sf_clue clue;
} infos[] = {
    {"NCCL version ", .read = read_version},
    {"Using network ", .read = read_network},
    {"Bootstrap : Using ", .read = read_interface},
    {"Bootstrap: Using ", .read = read_interface},
    {" : Using ", .read = read_devices},
    {" via ", .read = read_connection},
    {"Pattern 4, ", .read = read_plan},
    {" nNodes ", .read = read_job_nodes},
    {"NCCL_IB_HCA set to ", .read = read_hca_setting},
    {"NET/Plugin: Could not find: ", .read = read_absent_plugin},
    {"NCCL_IB_DISABLE" SET "0", .clue = SF_CLUE_NONE},
    {"NCCL_IB_DISABLE" SET, .clue = SF_CLUE_IB_DISABLED},
    {"NCCL_NET" SET "Socket", .clue = SF_CLUE_SOCKET_FORCED},
    {"NCCL_NET" SET "socket", .clue = SF_CLUE_SOCKET_FORCED},
    {"Failed to open libibverbs", .clue = SF_CLUE_NO_VERBS},
    {"Unable to open device", .clue = SF_CLUE_DEVICE_CLOSED},
    {"No device found", .clue = SF_CLUE_NO_DEVICE},
    {"aws-ofi-nccl initialization failed", .clue = SF_CLUE_PLUGIN_FAILED},
    {"Selected Provider is tcp", .clue = SF_CLUE_PLUGIN_TCP},
    {"Selected provider is tcp", .clue = SF_CLUE_PLUGIN_TCP},
    {"Selected Provider is sockets", .clue = SF_CLUE_PLUGIN_TCP},
    {"NCCL_NET_GDR_LEVEL" SET "LOC", .clue = SF_CLUE_GDR_DISABLED},
    {"NCCL_NET_GDR_LEVEL" SET "0", .clue = SF_CLUE_GDR_DISABLED},
    {"GPU Direct RDMA Disabled for HCA", .clue = SF_CLUE_GDR_NO_MODULE},
    {"(no module", .clue = SF_CLUE_GDR_NO_MODULE},
    {"GPU Direct RDMA Disabled for GPU", .clue = SF_CLUE_GDR_TOO_FAR},
    {"NCCL_P2P_DISABLE" SET "1", .clue = SF_CLUE_P2P_DISABLED},
    {"NCCL_P2P_LEVEL" SET "LOC", .clue = SF_CLUE_P2P_DISABLED},
    {"NCCL_P2P_LEVEL" SET "0", .clue = SF_CLUE_P2P_DISABLED},
    {"P2P is disabled between", .clue = SF_CLUE_P2P_REFUSED},
    {"Could not enable P2P", .clue = SF_CLUE_P2P_REFUSED},
    {"NVLS multicast support is available", .clue = SF_CLUE_NVLS},
    {"NVLS multicast support is not available", .clue = SF_CLUE_NO_NVLS},
};

const char sf_evidence_no_network[] =
    "The network that NCCL_NET names is not there: unset it, or install its plugin";

#define MIXED_LAYERS "InfiniBand and RoCE ports cannot connect: list one kind in NCCL_IB_HCA"
#define BAD_TRANSFER "An RDMA transfer failed: run sfabric check on this node and on the peer"

/* The warnings that end a job. Each row's texts must all be in the message. */
static const struct {
    const char *text;
    const char *also;
    const char *remedy;
} fatal_warnings[] = {
    {"Error: network ", "not found", sf_evidence_no_network},
    {"Failed to initialize any NET plugin", "", sf_evidence_no_network},
    {"wrong type", "!=", "The nodes chose different networks, as when one has no RDMA port"},
    {"link type", "NCCL_IB_HCA", MIXED_LAYERS},
    {"ibv_reg_mr", "failed", "Memory could not be registered: the memlock limit must be unlimited"},
    {"ibv_create_", "failed", "A queue could not be made: the memlock limit must be unlimited"},
    {"ibv_modify_qp", "failed", "Ports could not connect: check the GID index and the PKey"},
    {"Got completion", "", BAD_TRANSFER},
    {"Got CQE with error", "", BAD_TRANSFER},
    {"no socket interface found", "", "NCCL_SOCKET_IFNAME matches no interface that is up"},
    {"Duplicate GPU detected", "", "Two ranks use one GPU: start one rank for each GPU"},
    {"Mismatched NCCL version", "", "Every node must load the same NCCL"},
};

/* The first row whose text is in the message, or NULL. */
static const struct info *find_info(const char *message)
{
    for (size_t i = 0; i < SF_COUNT(infos); i++)
        if (strstr(message, infos[i].text))
            return &infos[i];
    return NULL;
}

/* NULL for a warning that is not known to end a job. */
static const char *find_remedy(const char *message)
{
    for (size_t i = 0; i < SF_COUNT(fatal_warnings); i++)
        if (strstr(message, fatal_warnings[i].text) && strstr(message, fatal_warnings[i].also))
            return fatal_warnings[i].remedy;
    return NULL;
}

bool sf_evidence_wants(const char *text)
{
    return find_info(text) != NULL;
}

void sf_evidence_add_info(struct sf_evidence *evidence, const char *message)
{
    const struct info *info = find_info(message);

    evidence->messages++;
    if (!info)
        return;
    if (info->read)
        info->read(evidence, message, strstr(message, info->text) + strlen(info->text));
    else
        note(evidence, info->clue);
}

void sf_evidence_add_warning(struct sf_evidence *evidence, const char *message)
{
    const struct info *info = find_info(message);
    const char *remedy = find_remedy(message);

    /* Releases differ in the level that they give a clue. */
    if (info)
        note(evidence, info->clue);
    if (!evidence->warnings || (remedy && !evidence->remedy)) {
        copy_span(evidence->warning, sizeof(evidence->warning), message, strlen(message));
        evidence->remedy = remedy;
    }
    evidence->messages++;
    evidence->warnings++;
}

enum sf_layer sf_evidence_layer(const struct sf_evidence *evidence)
{
    if (evidence->infiniband && !evidence->roce)
        return SF_LAYER_IB;
    if (evidence->roce && !evidence->infiniband)
        return SF_LAYER_ROCE;
    return SF_LAYER_UNKNOWN;
}

long sf_evidence_network_connections(const struct sf_evidence *evidence)
{
    const long *count = evidence->connections;

    return count[SF_PATH_GDR] + count[SF_PATH_HOST] + count[SF_PATH_TCP];
}

long sf_evidence_connections(const struct sf_evidence *evidence)
{
    long total = 0;

    for (int path = 0; path < SF_PATH_COUNT; path++)
        total += evidence->connections[path];
    return total;
}
