/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/env/env.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct step {
    const struct sf_plan *plan;
    const struct sf_settings *settings;
    int nodes;
};

/* On EFA the vendor's plugin goes through libfabric, and picks its own devices. */
static bool uses_verbs(const struct sf_plan *plan)
{
    return plan->rail_count && plan->layer != SF_LAYER_EFA;
}

static void put_number(struct sf_text *value, int number)
{
    if (number)
        sf_text_printf(value, "%d", number);
}

static void rail_list(const struct step *step, struct sf_text *value)
{
    const struct sf_plan *plan = step->plan;

    for (int i = 0; i < plan->rail_count && uses_verbs(plan); i++)
        sf_text_printf(value, "%s%s", i ? "," : "", plan->facts->ports[plan->rails[i]].name);
}

/* Every task gets the whole list: NCCL builds fewer rings if each rank sees one adapter. */
static void nccl_hca(const struct step *step, struct sf_text *value)
{
    if (uses_verbs(step->plan))
        sf_text_puts(value, "=");
    rail_list(step, value);
}

static void gloo_ifname(const struct step *step, struct sf_text *value)
{
    if (step->plan->interface_shared)
        sf_text_puts(value, step->plan->interface->name);
}

static void nccl_ifname(const struct step *step, struct sf_text *value)
{
    if (step->plan->interface_shared)
        sf_text_printf(value, "=%s", step->plan->interface->name);
}

static void nccl_cross_nic(const struct step *step, struct sf_text *value)
{
    if (uses_verbs(step->plan) && step->plan->verdict->isolated_rails)
        sf_text_puts(value, "0");
}

static void nccl_pkey(const struct step *step, struct sf_text *value)
{
    if (step->plan->pkey_index > 0)
        put_number(value, step->plan->pkey_index);
}

/* NCCL_NET=IB bypasses a vendor's plugin, and fails steps of one node that lack an adapter. */
static void nccl_net(const struct step *step, struct sf_text *value)
{
    if (uses_verbs(step->plan) && step->plan->verdict->policy.require_rdma && step->nodes > 1 &&
        !sf_settings_find(step->settings, "NCCL_NET_PLUGIN"))
        sf_text_puts(value, "IB");
}

/* A list of adapters alone would leave a UCX that was built without verbs with no network. */
static void ucx_devices(const struct step *step, struct sf_text *value)
{
    rail_list(step, value);
    if (uses_verbs(step->plan) && step->plan->interface)
        sf_text_printf(value, ",%s", step->plan->interface->name);
}

static void ucx_pkey(const struct step *step, struct sf_text *value)
{
    if (step->plan->pkey_index > 0)
        sf_text_printf(value, "0x%x", (unsigned)step->plan->pkey);
}

static void nvshmem_hca(const struct step *step, struct sf_text *value)
{
    if (step->plan->verdict->policy.set_nvshmem)
        rail_list(step, value);
}

static void cuda_order(const struct step *step, struct sf_text *value)
{
    if (step->plan->facts->gpu_count || !step->plan->facts->gpus_known)
        sf_text_puts(value, "PCI_BUS_ID");
}

static void place_request(const struct step *step, struct sf_text *value)
{
    if (!step->plan->whole_node)
        sf_request_format(&step->plan->verdict->request, value);
}

static void place_nodes(const struct step *step, struct sf_text *value)
{
    if (step->plan->group)
        put_number(value, step->plan->verdict->node_count);
}

static void place_gpus(const struct step *step, struct sf_text *value)
{
    put_number(value, step->plan->verdict->gpus_per_node);
}

static void place_name(const struct step *step, struct sf_text *value)
{
    sf_text_puts(value, step->plan->verdict->fabric);
}

static void place_type(const struct step *step, struct sf_text *value)
{
    if (step->plan->layer != SF_LAYER_UNKNOWN)
        sf_text_puts(value, sf_layer_key(step->plan->layer));
}

static void place_pod(const struct step *step, struct sf_text *value)
{
    if (step->plan->group)
        sf_text_puts(value, step->plan->group->pod);
}

static void place_unit(const struct step *step, struct sf_text *value)
{
    if (step->plan->group)
        sf_text_puts(value, step->plan->group->unit);
}

static void place_rails(const struct step *step, struct sf_text *value)
{
    put_number(value, step->plan->rail_count);
}

static void place_rate(const struct step *step, struct sf_text *value)
{
    const struct sf_plan *plan = step->plan;

    if (plan->rail_count)
        put_number(value, plan->facts->ports[plan->rails[0]].gbps);
}

static void place_domain(const struct step *step, struct sf_text *value)
{
    sf_text_puts(value, step->plan->facts->domain);
}

static void place_expected(const struct step *step, struct sf_text *value)
{
    put_number(value, step->plan->verdict->expected_gbs);
}

/* A function that appends nothing leaves its variable unset. */
static const struct {
    const char *name;
    void (*value)(const struct step *step, struct sf_text *value);
} variables[] = {
    {"NCCL_IB_HCA", nccl_hca},
    {"NCCL_SOCKET_IFNAME", nccl_ifname},
    {"NCCL_CROSS_NIC", nccl_cross_nic},
    {"NCCL_IB_PKEY", nccl_pkey},
    {"NCCL_NET", nccl_net},
    {"UCX_NET_DEVICES", ucx_devices},
    {"UCX_IB_PKEY", ucx_pkey},
    {"NVSHMEM_HCA_LIST", nvshmem_hca},
    {"GLOO_SOCKET_IFNAME", gloo_ifname},
    {"CUDA_DEVICE_ORDER", cuda_order},
    {"SLURM_FABRIC_REQUEST", place_request},
    {"SLURM_FABRIC_NODES", place_nodes},
    {"SLURM_FABRIC_GPUS_PER_NODE", place_gpus},
    {"SLURM_FABRIC_NAME", place_name},
    {"SLURM_FABRIC_TYPE", place_type},
    {"SLURM_FABRIC_POD", place_pod},
    {"SLURM_FABRIC_UNIT", place_unit},
    {"SLURM_FABRIC_RAILS", place_rails},
    {"SLURM_FABRIC_RATE", place_rate},
    {"SLURM_FABRIC_NVLINK_DOMAIN", place_domain},
    {"SLURM_FABRIC_EXPECTED_GBS", place_expected},
};

static bool tells_place(const char *name)
{
    return strncmp(name, "SLURM_FABRIC_", strlen("SLURM_FABRIC_")) == 0;
}

static void offer(const struct step *step, const char *name, const char *value,
                  struct sf_settings *wanted, struct sf_settings *kept)
{
    const struct sf_setting *theirs = sf_settings_find(step->settings, name);

    if (sf_settings_find(wanted, name))
        return;
    if (!theirs || tells_place(name))
        sf_settings_add(wanted, name, strlen(name), value, NULL);
    else if (kept && !sf_settings_find(kept, name))
        sf_settings_add(kept, name, strlen(name), theirs->value, theirs->origin);
}

static void offer_site_lines(const struct step *step, const char *lines, struct sf_settings *wanted,
                             struct sf_settings *kept)
{
    char *copy = strdup(lines);
    char *rest = copy;

    wanted->failed |= !copy;
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, "=");

        if (value)
            offer(step, name, value, wanted, kept);
    }
    free(copy);
}

void sf_env_compute(const struct sf_plan *plan, int step_nodes, const struct sf_settings *settings,
                    struct sf_settings *wanted, struct sf_settings *kept)
{
    const struct step step = {plan, settings, step_nodes};

    if (plan->request.env_off || sf_request_is_none(&plan->verdict->request))
        return;
    if (plan->verdict->policy.set_env)
        offer_site_lines(&step, plan->verdict->policy.set_env, wanted, kept);
    for (size_t i = 0; i < SF_COUNT(variables); i++) {
        struct sf_text value = {0};

        variables[i].value(&step, &value);
        wanted->failed |= value.failed;
        if (value.length && !value.failed) {
            sf_text_sanitize(value.data, false);
            offer(&step, variables[i].name, value.data, wanted, kept);
        }
        sf_text_free(&value);
    }
}

uint64_t sf_env_checksum(const char *string)
{
    uint64_t sum = UINT64_C(0xcbf29ce484222325);

    for (; *string; string++)
        sum = (sum ^ (unsigned char)*string) * UINT64_C(0x100000001b3);
    return sum;
}

void sf_env_stamp(struct sf_settings *wanted)
{
    struct sf_text names = {0};
    struct sf_text sums = {0};

    for (int i = 0; i < wanted->count; i++) {
        sf_text_printf(&names, "%s%s", i ? "," : "", wanted->items[i].name);
        sf_text_printf(&sums, "%s%" PRIx32, i ? "," : "",
                       (uint32_t)sf_env_checksum(wanted->items[i].value));
    }
    wanted->failed |= names.failed || sums.failed;
    if (wanted->count && !wanted->failed) {
        sf_settings_add(wanted, SF_ENV_VARIABLES, strlen(SF_ENV_VARIABLES), names.data, NULL);
        sf_settings_add(wanted, SF_ENV_CHECKSUMS, strlen(SF_ENV_CHECKSUMS), sums.data, NULL);
    }
    sf_text_free(&names);
    sf_text_free(&sums);
}

static void move(struct sf_settings *from, struct sf_setting *setting, struct sf_settings *to)
{
    if (!setting)
        return;
    sf_settings_add(to, setting->name, strlen(setting->name), setting->value, NULL);
    sf_settings_remove(from, setting);
}

void sf_env_forget(struct sf_settings *settings, struct sf_settings *stale)
{
    const char *listed = sf_settings_get(settings, SF_ENV_VARIABLES);
    const char *sums = sf_settings_get(settings, SF_ENV_CHECKSUMS);
    char *names = listed && sums ? strdup(listed) : NULL;
    char *sum_list = names ? strdup(sums) : NULL;
    char *more_names = names;
    char *more_sums = sum_list;

    for (char *name, *sum; (name = strsep(&more_names, ",")) && (sum = strsep(&more_sums, ","));) {
        struct sf_setting *setting = sf_settings_find(settings, name);

        if (setting && setting->value &&
            (uint32_t)sf_env_checksum(setting->value) == strtoul(sum, NULL, 16))
            move(settings, setting, stale);
    }
    move(settings, sf_settings_find(settings, SF_ENV_VARIABLES), stale);
    move(settings, sf_settings_find(settings, SF_ENV_CHECKSUMS), stale);
    free(names);
    free(sum_list);
}
