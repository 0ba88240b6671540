/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The job's own variables against the hardware and the promise: one rule per variable. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/check/lists.h"
#include "plugin/core/env/nccl_names.h"
#include "plugin/core/node/sysfs.h"

#define DEFAULT_IB_TIMEOUT 20

/* As NCCL reads it, which makes 0 of a word. */
static long long number(const struct sf_setting *setting)
{
    return strtoll(setting->value, NULL, 0);
}

static bool is_number(const char *value)
{
    char *end = NULL;

    strtoll(value, &end, 0);
    return end != value && !end[strspn(end, " \t\r")];
}

static bool is_zero(const struct sf_setting *setting)
{
    return is_number(setting->value) && !number(setting);
}

static bool could_use_rdma(const struct sf_plan *plan)
{
    return plan->request.network || (plan->request.automatic && !plan->facts->ports_known);
}

static bool could_use_nvlink(const struct sf_plan *plan)
{
    int linked = 0;

    for (int i = 0; i < plan->facts->gpu_count; i++)
        if (plan->gpus & sf_bit(i) && plan->facts->gpus[i].nvlinks)
            linked++;
    return linked > 1 || plan->request.nvlink ||
           (plan->request.automatic && !plan->facts->gpus_known);
}

static void report_tcp(const struct sf_check *check, const struct sf_setting *setting)
{
    if (could_use_rdma(check->plan))
        sf_check_setting(check, SF_FINDING_RDMA_DISABLED, setting,
                         "sends traffic between nodes over TCP instead of %s; unset it",
                         sf_layer_name(check->plan->layer));
}

static void report_no_p2p(const struct sf_check *check, const struct sf_setting *setting)
{
    if (could_use_nvlink(check->plan))
        sf_check_setting(check, SF_FINDING_P2P_DISABLED, setting,
                         "keeps NCCL off NVLink; unset it");
}

static void report_risk(const struct sf_check *check, const struct sf_setting *setting,
                        const char *risk)
{
    sf_check_setting(check, SF_FINDING_RISKY_SETTING, setting, "%s; unset it", risk);
}

static void ib_disable(const struct sf_check *check, const struct sf_setting *setting)
{
    if (number(setting) && !sf_check_needs_plugin(check->plan))
        report_tcp(check, setting);
}

static void net(const struct sf_check *check, const struct sf_setting *setting)
{
    if (strcasecmp(setting->value, "Socket") == 0)
        report_tcp(check, setting);
    else if (strcasecmp(setting->value, "IB") == 0 && sf_check_needs_plugin(check->plan))
        sf_check_setting(check, SF_FINDING_NET_MISMATCH, setting,
                         "bypasses the plugin that %s needs, so NCCL cannot start; unset it",
                         sf_layer_name(check->plan->layer));
}

static void net_plugin(const struct sf_check *check, const struct sf_setting *setting)
{
    if (strcasecmp(setting->value, "none") == 0 && sf_check_needs_plugin(check->plan))
        report_tcp(check, setting);
}

static void p2p_disable(const struct sf_check *check, const struct sf_setting *setting)
{
    if (number(setting))
        report_no_p2p(check, setting);
}

/* Reports a level that NCCL ignores. Returns whether it is the one that allows nothing. */
static bool level_is_off(const struct sf_check *check, const struct sf_setting *setting)
{
    if (!isdigit((unsigned char)*setting->value) &&
        !sf_text_list_has("LOC,NVL,NVB,C2C,PIX,PXB,P2C,PXN,PHB,SYS", setting->value))
        sf_check_setting(check, SF_FINDING_UNKNOWN_VALUE, setting,
                         "is ignored: the levels are LOC, NVL, PIX, PXB, PHB and SYS, in capitals");
    return strcmp(setting->value, "LOC") == 0 || is_zero(setting);
}

static void p2p_level(const struct sf_check *check, const struct sf_setting *setting)
{
    if (level_is_off(check, setting))
        report_no_p2p(check, setting);
}

static void gdr_level(const struct sf_check *check, const struct sf_setting *setting)
{
    if (level_is_off(check, setting) && could_use_rdma(check->plan))
        sf_check_setting(check, SF_FINDING_GDR_DISABLED, setting,
                         "turns GPUDirect RDMA off, so traffic goes through host memory; unset it");
    else if (strcmp(setting->value, "SYS") == 0 || number(setting) >= 4)
        report_risk(check, setting, "forces GPUDirect RDMA across CPU sockets, where it is slow");
}

static void mnnvl_switch(const struct sf_check *check, const struct sf_setting *setting)
{
    const struct sf_plan *plan = check->plan;
    bool only_path = plan->request.nvlink && !plan->request.network && !plan->request.automatic;

    if (is_zero(setting) && sf_plan_spans_nvlink(plan))
        sf_check_setting(check, only_path ? SF_FINDING_P2P_DISABLED : SF_FINDING_MNNVL_DISABLED,
                         setting, "turns NVLink between nodes off; unset it");
}

/* Reports the first rail on which the index is no routable GID. Returns whether there is one. */
static bool report_bad_gid(const struct sf_check *check, const struct sf_setting *setting)
{
    static const char *const faults[] = {
        [SF_GID_EMPTY] = "an empty",
        [SF_GID_V1] = "a RoCE v1",
        [SF_GID_LINK_LOCAL] = "a link-local",
        [SF_GID_ROUTABLE] = NULL,
    };
    const struct sf_plan *plan = check->plan;

    for (int i = 0; i < plan->rail_count; i++) {
        const struct sf_port *port = &plan->facts->ports[plan->rails[i]];
        const char *fault = faults[sf_host_gid(check->root, port, (int)number(setting))];

        if (fault) {
            sf_check_setting(check, SF_FINDING_GID_INDEX_BAD, setting,
                             "is %s GID on %s, expected a routable RoCE v2 one; unset it, and NCCL "
                             "2.21 or later finds each port's own",
                             fault, port->name);
            return true;
        }
    }
    return false;
}

static void gid_index(const struct sf_check *check, const struct sf_setting *setting)
{
    if (!is_number(setting->value) || number(setting) < 0)
        return;
    if (check->plan->layer == SF_LAYER_ROCE && check->root && report_bad_gid(check, setting))
        return;
    sf_check_setting(check, SF_FINDING_GID_INDEX_SET, setting,
                     "fixes an index that differs between nodes and reboots; unset it for NCCL "
                     "2.21 or later");
}

static void pkey(const struct sf_check *check, const struct sf_setting *setting)
{
    const struct sf_plan *plan = check->plan;
    long long index = number(setting);

    if (index < 0 || index > 0xff) {
        sf_check_setting(check, SF_FINDING_PKEY_SETTING, setting,
                         "looks like a partition key, but NCCL takes an index into the port's "
                         "table; unset it, and each node gets its own");
        return;
    }
    if (plan->pkey_index < 0 || index == plan->pkey_index)
        return;

    const struct sf_port *port = &plan->facts->ports[plan->rails[0]];

    for (int i = 0; i < port->pkey_count; i++)
        if (sf_plan_pkey_index(port, port->pkeys[i].value) == index)
            return;
    sf_check_setting(check, SF_FINDING_PKEY_SETTING, setting,
                     "is no partition of which %s is a full member, so the job would hang; index "
                     "%d is, so unset it",
                     port->name, plan->pkey_index);
}

static void topo_file(const struct sf_check *check, const struct sf_setting *setting)
{
    bool captured = check->root && *check->root;

    if (sf_sysfs_exists("", "%s", setting->value) ||
        (captured && sf_sysfs_exists(check->root, "/%s", setting->value)))
        return;
    /* A capture's nccl.conf names a file of the other machine, which it need not show. */
    if (!captured || !setting->from_conf)
        sf_check_setting(check, SF_FINDING_TOPO_FILE_MISSING, setting,
                         "names no file, and NCCL goes on without a word; correct it or unset it");
}

static void ib_timeout(const struct sf_check *check, const struct sf_setting *setting)
{
    if (is_zero(setting))
        report_risk(check, setting, "makes the job wait for ever on a dead link");
    else if (is_number(setting->value) && number(setting) < DEFAULT_IB_TIMEOUT)
        report_risk(check, setting, "is below 20, so a busy fabric can fail the job");
}

static void pxn_disable(const struct sf_check *check, const struct sf_setting *setting)
{
    if (number(setting))
        report_risk(check, setting, "makes traffic cross rails, and can cost it GPUDirect RDMA");
}

static void cross_nic(const struct sf_check *check, const struct sf_setting *setting)
{
    if (number(setting) && check->plan->verdict->isolated_rails)
        report_risk(check, setting, "lets rings cross rails that do not reach each other");
}

static void nvls_enable(const struct sf_check *check, const struct sf_setting *setting)
{
    if (number(setting) == 1)
        report_risk(check, setting, "skips NCCL's test for NVLink SHARP, and fails without it");
}

static void algo(const struct sf_check *check, const struct sf_setting *setting)
{
    report_risk(check, setting, "overrides NCCL's choice for each size of message");
}

static void proto(const struct sf_check *check, const struct sf_setting *setting)
{
    if (*setting->value != '^' && strcasestr(setting->value, "LL128"))
        report_risk(check, setting, "forces LL128, which corrupts data where it is not supported");
    else
        algo(check, setting);
}

static void debug(const struct sf_check *check, const struct sf_setting *setting)
{
    static const char *const levels[] = {"NONE", "VERSION", "WARN", "INFO", "ABORT", "TRACE"};

    for (size_t i = 0; i < SF_COUNT(levels); i++)
        if (strcasecmp(setting->value, levels[i]) == 0)
            return;
    sf_check_setting(check, SF_FINDING_UNKNOWN_VALUE, setting,
                     "logs nothing: the levels are VERSION, WARN, INFO and TRACE");
}

static void ucx_tls(const struct sf_check *check, const struct sf_setting *setting)
{
    if (*setting->value != '^' && !sf_text_list_has(setting->value, "all") &&
        !strstr(setting->value, "cuda") && check->plan->gpus && !strstr(setting->value, "tcp"))
        report_risk(check, setting, "lacks cuda, so UCX cannot move GPU buffers");
}

static const struct rule {
    const char *name;
    bool between_nodes; /* a job of one node may set it as it likes */
    void (*run)(const struct sf_check *check, const struct sf_setting *setting);
} rules[] = {
    {"NCCL_IB_HCA", true, sf_check_nccl_hca},
    {"NCCL_SOCKET_IFNAME", true, sf_check_nccl_ifname},
    {"UCX_NET_DEVICES", true, sf_check_plain_list},
    {"GLOO_SOCKET_IFNAME", true, sf_check_plain_list},
    {"NVSHMEM_HCA_LIST", true, sf_check_plain_list},
    {"NCCL_IB_DISABLE", true, ib_disable},
    {"NCCL_NET", true, net},
    {"NCCL_NET_PLUGIN", true, net_plugin},
    {"NCCL_NET_GDR_LEVEL", true, gdr_level},
    {"NCCL_IB_GID_INDEX", true, gid_index},
    {"NCCL_IB_PKEY", true, pkey},
    {"NCCL_IB_TIMEOUT", true, ib_timeout},
    {"NCCL_PXN_DISABLE", true, pxn_disable},
    {"NCCL_CROSS_NIC", true, cross_nic},
    {"NCCL_CUMEM_ENABLE", true, mnnvl_switch},
    {"NCCL_MNNVL_ENABLE", true, mnnvl_switch},
    {"NCCL_P2P_DISABLE", false, p2p_disable},
    {"NCCL_P2P_LEVEL", false, p2p_level},
    {"NCCL_TOPO_FILE", false, topo_file},
    {"NCCL_NVLS_ENABLE", false, nvls_enable},
    {"NCCL_ALGO", false, algo},
    {"NCCL_PROTO", false, proto},
    {"NCCL_DEBUG", false, debug},
    {"UCX_TLS", false, ucx_tls},
};

static const struct rule *find_rule(const char *name)
{
    for (size_t i = 0; i < SF_COUNT(rules); i++)
        if (strcmp(rules[i].name, name) == 0)
            return &rules[i];
    return NULL;
}

static bool is_misread_number(const struct sf_setting *setting)
{
    if (!setting->value || !*setting->value || is_number(setting->value))
        return false;
    /* What follows the digits has been reported as a flaw of its line in nccl.conf. */
    return !setting->flaw || !isdigit((unsigned char)*setting->value);
}

static void check_name(const struct sf_check *check, const struct sf_setting *setting)
{
    enum sf_nccl_name kind = sf_nccl_name_kind(setting->name);
    char meant[SF_NAME_SIZE];

    if (kind == SF_NCCL_NAME_DEAD)
        sf_check_setting(check, SF_FINDING_DEAD_NAME, setting,
                         "does nothing: NCCL has not read it since 2.4; remove it");
    else if (kind == SF_NCCL_NAME_UNKNOWN && sf_nccl_name_suggest(setting->name, meant))
        sf_check_setting(check, SF_FINDING_MISSPELT_NAME, setting,
                         "is not a variable of NCCL; did you mean %s?", meant);
    else if (kind == SF_NCCL_NAME_NUMBER && is_misread_number(setting))
        sf_check_setting(check, SF_FINDING_NOT_A_NUMBER, setting,
                         "is read as %lld: NCCL takes only a plain number here", number(setting));
}

static void check_value(const struct sf_check *check, const struct sf_setting *setting)
{
    const struct rule *rule = find_rule(setting->name);

    if (!rule || (rule->between_nodes && check->plan->verdict->node_count == 1))
        return;
    if (setting->per_rank && rule->run == sf_check_nccl_hca)
        sf_check_setting(check, SF_FINDING_HCA_PER_RANK, setting,
                         "differs between the tasks of a node, which breaks NCCL's rings or "
                         "halves them; unset it, so that every task gets the whole list");
    else if (!setting->value)
        sf_check_setting(check, SF_FINDING_VALUE_UNKNOWABLE, setting,
                         "has a value that only running the script would tell; it is checked "
                         "when srun starts");
    else if (*setting->value || rule->run == sf_check_nccl_hca)
        rule->run(check, setting);
}

void sf_check_settings(const struct sf_check *check)
{
    for (int i = 0; i < check->settings->count; i++) {
        const struct sf_setting *setting = &check->settings->items[i];

        if (sf_text_list_has(check->plan->verdict->policy.allow_env, setting->name))
            continue;
        if (setting->flaw)
            sf_check_setting(check, SF_FINDING_CONF_SYNTAX, setting, "is not read as it looks: %s",
                             setting->flaw);
        if (setting->ignored)
            continue;
        check_name(check, setting);
        check_value(check, setting);
    }
}
