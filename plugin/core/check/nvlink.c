/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node's NVLinks, its fabric manager, and its place in an NVLink domain. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "plugin/core/check/check.h"

static bool in_use(const struct sf_plan *plan, int gpu)
{
    return plan->gpus & sf_bit(gpu);
}

/* No table of models: a GPU is held against the verdict, fabric.conf, or its neighbours. */
static int expected_links(const struct sf_check *check, const struct sf_gpu *gpu)
{
    const struct sf_facts *facts = check->plan->facts;
    int most = 0;

    if (check->plan->group)
        return check->plan->group->nvlinks;
    if (check->declared && check->declared->nvlinks)
        return check->declared->nvlinks;
    /* A PCIe card without a bridge beside bridged ones is a way to build a node, not a fault. */
    if (!gpu->nvlinks && !facts->nvswitch && !*facts->domain)
        return 0;
    for (int i = 0; i < facts->gpu_count; i++)
        if (facts->gpus[i].model == gpu->model)
            most = MAX(most, facts->gpus[i].nvlinks);
    if (!most && facts->nvswitch)
        return gpu->nvlinks_down;
    return most;
}

static void check_links(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;

    for (int i = 0; i < plan->facts->gpu_count; i++) {
        const struct sf_gpu *gpu = &plan->facts->gpus[i];
        int expected = expected_links(check, gpu);
        char address[sizeof(gpu->pci) + sizeof(" ()")] = "";

        if (!in_use(plan, i) || gpu->mig || gpu->nvlinks >= expected)
            continue;
        if (*gpu->pci)
            snprintf(address, sizeof(address), " (%s)", gpu->pci);
        sf_check_node(check, SF_FINDING_NVLINK_DOWN, 0,
                      "GPU %d%s has %d active NVLink%s, expected %d; see nvidia-smi nvlink -s, and "
                      "reset the GPU",
                      i, address, gpu->nvlinks, sf_plural(gpu->nvlinks), expected);
    }
}

static bool all_to_all(const struct sf_facts *facts, uint32_t gpus)
{
    for (int i = 0; i < facts->gpu_count; i++)
        for (int j = 0; j < i; j++)
            if (gpus & sf_bit(i) && gpus & sf_bit(j) && !facts->gpus[i].links[j])
                return false;
    return true;
}

/* What these GPUs of one group lack for the request, or NULL. */
static const char *group_lacks(const struct sf_plan *plan, uint32_t gpus)
{
    const struct sf_facts *facts = plan->facts;
    int gen = facts->gpus[__builtin_ctz(gpus)].nvlink_gen;
    long mib = (long)facts->gpus[__builtin_ctz(gpus)].memory_mib * __builtin_popcount(gpus);

    if (plan->request.full && !all_to_all(facts, gpus))
        return "are not joined all-to-all by NVLink";
    if (gen && gen < plan->request.gen)
        return "have an older NVLink generation than requested";
    if (mib && mib < plan->request.pool_mib && !*facts->domain)
        return "have less memory in one NVLink group than requested";
    return NULL;
}

/* A job's GPUs must lie in one group. A node alone must have a group that would do. */
static bool is_candidate(const struct sf_plan *plan, uint32_t group)
{
    if (plan->whole_node)
        return __builtin_popcount(group) > 1;
    return !(plan->gpus & ~group);
}

static void check_group(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;
    const char *lack = "are not joined by NVLink";
    uint32_t groups[SF_MAX_GPUS];
    int count = sf_facts_groups(plan->facts, groups);
    struct sf_text gpus = {0};

    if (plan->request.automatic || __builtin_popcount(plan->gpus) < 2)
        return;
    for (int i = 0; i < count; i++) {
        if (!is_candidate(plan, groups[i]))
            continue;
        lack = group_lacks(plan, plan->gpus & groups[i]);
        if (!lack)
            return;
    }
    for (int i = 0; i < plan->facts->gpu_count; i++)
        if (in_use(plan, i))
            sf_text_printf(&gpus, "%s%d", gpus.length ? "," : "", i);
    sf_check_node(check, SF_FINDING_NVLINK_GROUP, 0,
                  "GPUs %s %s; sfabric probe shows this node's NVLink groups", sf_text_get(&gpus),
                  lack);
    sf_text_free(&gpus);
}

static void check_fabric_manager(const struct sf_check *check)
{
    static const char *const states[] = {
        [SF_GPU_FABRIC_NOT_STARTED] = "not started",
        [SF_GPU_FABRIC_IN_PROGRESS] = "in progress",
        [SF_GPU_FABRIC_FAILED] = "failed",
        [SF_GPU_FABRIC_READY] = NULL,
    };

    for (int i = 0; i < check->plan->facts->gpu_count; i++) {
        const char *state = states[check->plan->facts->gpus[i].fabric];

        if (state && in_use(check->plan, i)) {
            sf_check_node(check, SF_FINDING_FABRIC_MANAGER, 0,
                          "the NVLink fabric state of GPU %d is \"%s\", expected completed; see "
                          "systemctl status nvidia-fabricmanager",
                          i, state);
            return;
        }
    }
}

static int expected_gpus(const struct sf_check *check)
{
    if (!check->plan->whole_node)
        return check->plan->verdict->gpus_per_node;
    if (check->declared && check->declared->gpus)
        return check->declared->gpus;
    return check->plan->request.nvlink ? 1 : 0;
}

void sf_check_nvlinks(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;
    const struct sf_facts *facts = plan->facts;
    int present = __builtin_popcount(plan->gpus);
    int wanted = expected_gpus(check);

    if (facts->gpus_known && present < wanted && (plan->request.nvlink || plan->whole_node))
        sf_check_node(check, SF_FINDING_GPU_MISSING, 0,
                      "has %d GPU%s%s, expected at least %d; see nvidia-smi -L and dmesg", present,
                      sf_plural(present), plan->whole_node ? "" : " of the job's", wanted);
    if (*facts->nvml_error && (plan->request.nvlink || plan->gpus))
        sf_check_node(check, SF_FINDING_NVML_FAILED, 0,
                      "NVLink cannot be checked: %s; see whether nvidia-smi works",
                      facts->nvml_error);
    check_fabric_manager(check);
    if (facts->nvlink_known && plan->request.nvlink) {
        check_links(check);
        check_group(check);
    }
}

static const char *domain_name(const char *domain)
{
    return *domain ? domain : "none";
}

void sf_check_nvlink_domain(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;
    const struct sf_facts *facts = plan->facts;
    bool only_nvlink = plan->request.nvlink && !plan->request.network && !plan->request.automatic;

    if (plan->verdict->node_count == 1 || !facts->nvlink_known || !plan->gpus)
        return;
    for (int i = 1; i < facts->gpu_count; i++) {
        if (facts->gpus[i].fabric == SF_GPU_FABRIC_READY &&
            facts->gpus[0].fabric == SF_GPU_FABRIC_READY &&
            strcmp(facts->gpus[i].domain, facts->gpus[0].domain) != 0) {
            sf_check_node(check, SF_FINDING_NVLINK_CLIQUE, 0,
                          "GPU %d is in NVLink cluster and clique %s, but GPU 0 in %s; check the "
                          "NVLink partition, and reset the GPUs",
                          i, domain_name(facts->gpus[i].domain),
                          domain_name(facts->gpus[0].domain));
            return;
        }
    }
    /* A domain that the admin declared has a name that no GPU reports. */
    if (plan->group && plan->request.nvlink &&
        strspn(plan->group->domain, "0123456789abcdef") == 32 &&
        strcmp(plan->group->domain, facts->domain) != 0)
        sf_check_node(check, SF_FINDING_NVLINK_DOMAIN, 0,
                      "its NVLink domain is %s, but the job was placed in %s; check the NVLink "
                      "partition",
                      domain_name(facts->domain), plan->group->domain);
    else if (!plan->group && !plan->whole_node && only_nvlink && !*facts->domain)
        sf_check_node(check, SF_FINDING_NVLINK_DOMAIN, 0,
                      "is in no NVLink domain, so NVLink cannot join the job's nodes; ask for "
                      "rdma-nvlink");
    if (check->host->imex_stopped && sf_plan_spans_nvlink(plan))
        sf_check_node(check, SF_FINDING_IMEX_DAEMON, 0,
                      "is in an NVLink domain, but nvidia-imex is not running, so CUDA fails "
                      "with error 801 between nodes; see systemctl status nvidia-imex");
}
