/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which ports are a node's rails, judged from the node alone and never by device name. Each link
 * layer gets a plan, and the plan with the most bandwidth near the GPUs wins. A rail that is down
 * keeps its place in the plan, so that a fault never promotes a storage port.
 */
#include "plugin/core/node/facts.h"

#include <stdio.h>
#include <string.h>

#define BIT(port) (UINT64_C(1) << (port))
#define foreach(port, set)                                             \
    for (uint64_t port##_left = (set), (port) = 0;                     \
         port##_left && ((port) = __builtin_ctzll(port##_left), true); \
         port##_left &= port##_left - 1)
#define EXPLAIN(port, ...) snprintf((port)->reason, sizeof((port)->reason), __VA_ARGS__)

/* Sets of ports are masks. */
struct plan {
    struct sf_facts *facts;
    uint64_t linked; /* cabled and trained, though perhaps not yet active */
    bool near;       /* the rails share PCIe switches with GPUs */
    int gbps;        /* the rate of a healthy rail */
    uint64_t fast;   /* linked at that rate or more */
    uint64_t usual_model;
    uint64_t usual_subnet;
    uint64_t typical; /* like most of the others in every way */
    uint64_t rails;
    uint64_t surplus; /* rails of GPUs that have more than the others, with nothing to choose by */
};

static int count(uint64_t ports)
{
    return __builtin_popcountll(ports);
}

/* Machines are built with as many rails as divide evenly among their GPUs. */
static bool is_even_share(const struct sf_facts *facts, int rails)
{
    int gpus = facts->gpu_count;

    return rails && (gpus ? gpus % rails == 0 || rails % gpus == 0 : !(rails & (rails - 1)));
}

typedef uint64_t trait(const struct sf_facts *facts, int port);

static uint64_t rate_of(const struct sf_facts *facts, int port)
{
    return facts->ports[port].gbps;
}

static uint64_t model_of(const struct sf_facts *facts, int port)
{
    return facts->ports[port].model;
}

/* Ports that differ in this are on different subnets. Equal ones may be too. */
static uint64_t subnet_of(const struct sf_facts *facts, int port)
{
    return facts->ports[port].prefix ^ (uint64_t)facts->ports[port].sm_lid << 32;
}

/* How many ports its card has: rails are often single cards beside a dual one for storage. */
static uint64_t card_size_of(const struct sf_facts *facts, int port)
{
    const char *pci = facts->ports[port].pci;
    size_t slot = strcspn(pci, ".") + 1;
    uint64_t ports = 0;

    for (int i = 0; i < facts->port_count; i++)
        ports += facts->ports[i].kind == SF_PORT_DATA && !strncmp(facts->ports[i].pci, pci, slot);
    return ports;
}

static uint64_t nearest_gpus_of(const struct sf_facts *facts, int port)
{
    enum sf_distance distance = sf_port_distance(facts, port);
    uint64_t gpus = 0;

    for (int gpu = 0; gpu < facts->gpu_count; gpu++)
        gpus |= facts->ports[port].distance[gpu] == distance ? BIT(gpu) : 0;
    return gpus;
}

/* Those of `ports` that share a trait with `port`. */
static uint64_t like(const struct sf_facts *facts, uint64_t ports, trait *of, int port)
{
    uint64_t value = of(facts, port);
    uint64_t found = 0;

    foreach(i, ports) found |= of(facts, i) == value ? BIT(i) : 0;
    return found;
}

/* Those of `ports` that have the trait of most of `voters`; all of them if there is no majority. */
static uint64_t like_most(const struct sf_facts *facts, uint64_t ports, trait *of, uint64_t voters)
{
    foreach(i, voters) if (2 * count(like(facts, voters, of, i)) >
                           count(voters)) return like(facts, ports, of, i);
    return ports;
}

/* Divides ports by the GPUs that they are nearest to. Returns how many groups there are. */
static int split_by_gpus(const struct sf_facts *facts, uint64_t ports, uint64_t *groups)
{
    int found = 0;

    for (; ports; ports &= ~groups[found++])
        groups[found] = like(facts, ports, nearest_gpus_of, __builtin_ctzll(ports));
    return found;
}

/* The rate at which these ports give the most bandwidth. */
static int main_rate(const struct sf_facts *facts, uint64_t ports)
{
    int best = 0;
    int most = 0;

    foreach(i, ports)
    {
        int gbps = facts->ports[i].gbps;
        int total = gbps * count(like(facts, ports, rate_of, i));

        if (total > most || (total == most && gbps > best)) {
            most = total;
            best = gbps;
        }
    }
    return best;
}

/* Whether some GPU is nearer to `port` than to any of `others`. */
static bool is_nearest_for_a_gpu(const struct sf_facts *facts, int port, uint64_t others)
{
    for (int gpu = 0; gpu < facts->gpu_count; gpu++) {
        bool nearest = facts->ports[port].distance[gpu];

        foreach(i, others) nearest &=
            facts->ports[port].distance[gpu] < facts->ports[i].distance[gpu];
        if (nearest)
            return true;
    }
    return false;
}

/* Where ports share PCIe switches with the GPUs, drops those that do not. Returns the rest. */
static uint64_t keep_near(struct plan *plan, uint64_t ports)
{
    struct sf_facts *facts = plan->facts;
    uint64_t groups[SF_MAX_PORTS];
    uint64_t near = 0;

    foreach(i, ports) if (sf_port_distance(facts, i) &&
                          sf_port_distance(facts, i) <= SF_DISTANCE_PXB) near |= BIT(i);

    uint64_t near_linked = near & plan->linked;
    uint64_t far_linked = ports & ~near & plan->linked;
    int gbps = main_rate(facts, near_linked);
    int places = split_by_gpus(facts, near, groups);

    plan->near = near_linked ? gbps >= main_rate(facts, far_linked) || places >= count(far_linked)
                             : places > 1 && places > count(far_linked);
    if (!plan->near)
        return ports;

    uint64_t same_subnet = like_most(facts, far_linked, subnet_of, near_linked);
    uint64_t kept = near;

    foreach(i, ports & ~near)
    {
        struct sf_port *port = &facts->ports[i];

        if (same_subnet & BIT(i) && port->gbps == gbps && is_nearest_for_a_gpu(facts, i, near))
            kept |= BIT(i);
        else
            EXPLAIN(port, "far from the GPUs (%s), while %d port%s on their PCIe switches",
                    sf_distance_name(sf_port_distance(facts, i)), count(near),
                    count(near) == 1 ? " is" : "s are");
    }
    return kept;
}

static void find_typical(struct plan *plan, uint64_t ports)
{
    const struct sf_facts *facts = plan->facts;
    uint64_t usual = 0;

    plan->gbps = main_rate(facts, ports & plan->linked);
    foreach(i, ports & plan->linked)
    {
        usual |= facts->ports[i].gbps == plan->gbps ? BIT(i) : 0;
        plan->fast |= facts->ports[i].gbps >= plan->gbps ? BIT(i) : 0;
    }
    plan->usual_model = like_most(facts, ports, model_of, usual ? usual : ports);
    /* A port that no subnet manager has reached is on no other subnet. */
    plan->usual_subnet = like_most(facts, ports, subnet_of, usual);
    foreach(i, ports) plan->usual_subnet |= sf_port_is_up(&facts->ports[i]) ? 0 : BIT(i);
    usual &= plan->usual_model & plan->usual_subnet;
    plan->typical = like_most(facts, usual, card_size_of, usual);
}

/* The typical ports of `group`, and then the likeliest others, up to `wanted` in all. */
static uint64_t fill(const struct plan *plan, uint64_t group, int wanted)
{
    uint64_t same_card = like_most(plan->facts, group, card_size_of, plan->typical);
    uint64_t usual = plan->usual_model & plan->usual_subnet;
    const uint64_t likeliest_first[] = {
        plan->fast & plan->usual_subnet & same_card,
        usual & same_card & plan->linked,
        usual & same_card,
        plan->fast & plan->usual_subnet,
        usual & plan->linked,
        usual,
        plan->fast,
    };
    uint64_t rails = group & plan->typical;

    for (size_t rank = 0; rank < SF_COUNT(likeliest_first); rank++)
        foreach(i, group & likeliest_first[rank]) rails |= count(rails) < wanted ? BIT(i) : 0;
    return rails;
}

/* Every set of GPUs gets as many rails as the others have. */
static uint64_t choose_by_gpu(struct plan *plan, uint64_t ports)
{
    uint64_t groups[SF_MAX_PORTS];
    int group_count = split_by_gpus(plan->facts, fill(plan, ports, SF_MAX_PORTS), groups);
    int fewest_possible = SF_MAX_PORTS;
    int most_working = 1;
    uint64_t rails = 0;

    for (int i = 0; i < group_count; i++) {
        if (count(groups[i]) < fewest_possible)
            fewest_possible = count(groups[i]);
        if (count(groups[i] & plan->typical) > most_working)
            most_working = count(groups[i] & plan->typical);
    }

    int wanted = fewest_possible < most_working ? fewest_possible : most_working;

    for (int i = 0; i < group_count; i++) {
        uint64_t chosen = fill(plan, groups[i], wanted);

        rails |= chosen;
        plan->surplus |= count(chosen) > wanted ? chosen : 0;
    }
    return rails;
}

/* With no help from distance, a gap shows only as an odd number of rails. */
static uint64_t choose_by_count(const struct plan *plan, uint64_t ports)
{
    int wanted = count(plan->typical);

    if (!wanted)
        return fill(plan, ports & plan->linked, SF_MAX_PORTS);
    while (wanted < SF_MAX_PORTS && !is_even_share(plan->facts, wanted))
        wanted++;

    uint64_t rails = fill(plan, ports, wanted);

    return count(rails) == wanted ? rails : plan->typical;
}

static void explain_spare(const struct plan *plan, int index)
{
    struct sf_port *port = &plan->facts->ports[index];

    if (!(plan->linked & BIT(index)))
        EXPLAIN(port, "down, and no rail is missing in its place");
    else if (port->gbps != plan->gbps)
        EXPLAIN(port, "runs at %d Gb/s, while the compute ports run at %d", port->gbps, plan->gbps);
    else if (!(plan->usual_subnet & BIT(index)))
        EXPLAIN(port, "on another InfiniBand subnet than the compute ports");
    else
        EXPLAIN(port, "another kind of card than the compute ports, which are complete without it");
}

static void make_plan(struct plan *plan, uint64_t ports)
{
    const struct sf_facts *facts = plan->facts;

    foreach(i, ports) plan->linked |= facts->ports[i].state != SF_PORT_DOWN ? BIT(i) : 0;
    ports = keep_near(plan, ports);
    find_typical(plan, ports);
    plan->rails = plan->near ? choose_by_gpu(plan, ports) : choose_by_count(plan, ports);
    /* A port that would make an even number of rails odd was never one of them. */
    if (!is_even_share(facts, count(plan->rails)) &&
        is_even_share(facts, count(plan->rails & plan->fast)) &&
        2 * count(plan->rails & plan->fast) > count(plan->rails))
        plan->rails &= plan->fast;
    foreach(i, ports & ~plan->rails) explain_spare(plan, i);
}

/*
 * Bandwidth counts more beside the GPUs. It counts double on InfiniBand, since every Ethernet port
 * of these adapters shows as RoCE whether or not its network was built for that.
 */
static long weigh(const struct plan *plan, enum sf_layer layer, int fastest)
{
    long gbps = plan->rails & plan->linked ? plan->gbps : fastest / 2;

    return count(plan->rails) * (gbps ? gbps : 1) * (plan->near ? 4 : 1) *
           (layer == SF_LAYER_IB && plan->rails & plan->linked ? 2 : 1);
}

static void mark_rail(struct sf_facts *facts, int index, int gbps, const char *why)
{
    struct sf_port *port = &facts->ports[index];

    port->compute = sf_port_is_up(port) && port->gbps >= gbps;
    port->dead_rail = !port->compute;
    if (port->compute)
        EXPLAIN(port, "%s", why);
    else if (port->state == SF_PORT_INIT)
        EXPLAIN(port, "a rail, but no subnet manager has made it active");
    else if (!sf_port_is_up(port))
        EXPLAIN(port, "a rail, but %s", sf_port_state_name(port->state));
    else
        EXPLAIN(port, "a rail, but it runs at %d Gb/s and the others at %d", port->gbps, gbps);
}

static void choose_among(struct sf_facts *facts, uint64_t ports)
{
    static const enum sf_layer layers[] = {SF_LAYER_IB, SF_LAYER_EFA, SF_LAYER_ROCE,
                                           SF_LAYER_UNKNOWN};
    struct plan best = {0};
    enum sf_layer best_layer = SF_LAYER_UNKNOWN;
    long most = 0;
    int fastest = 0;

    foreach(i, ports) if (sf_port_is_up(&facts->ports[i]) && facts->ports[i].gbps > fastest)
        fastest = facts->ports[i].gbps;
    for (size_t k = 0; k < SF_COUNT(layers); k++) {
        struct plan plan = {.facts = facts};
        uint64_t of_layer = 0;

        foreach(i, ports) of_layer |= facts->ports[i].layer == layers[k] ? BIT(i) : 0;
        make_plan(&plan, of_layer);
        if (weigh(&plan, layers[k], fastest) > most) {
            most = weigh(&plan, layers[k], fastest);
            best = plan;
            best_layer = layers[k];
        }
    }
    foreach(i, best.rails ? ports : 0)
    {
        struct sf_port *port = &facts->ports[i];

        if (best.rails & BIT(i))
            mark_rail(facts, i, best.gbps,
                      best.surplus & BIT(i)
                          ? "nearest to its GPUs, which have more such ports than the others; if "
                            "one is for storage, list it in SkipPorts="
                      : best.near ? "nearest to its GPUs"
                                  : "among the node's best ports");
        else if (port->layer != best_layer && !port->layer)
            EXPLAIN(port, "its link layer is unknown");
        else if (port->layer != best_layer)
            EXPLAIN(port, "%s, while the compute ports are %s",
                    port->layer == SF_LAYER_ROCE ? "Ethernet" : sf_layer_name(port->layer),
                    sf_layer_name(best_layer));
    }
}

void sf_facts_choose_ports(struct sf_facts *facts, const struct sf_conf *conf)
{
    static const char *const unfit[] = {
        [SF_PORT_MANAGEMENT] = "only manages the NVSwitch",
        [SF_PORT_SMI] = "only carries subnet management",
        [SF_PORT_VIRTUAL] = "a virtual function of another of the node's ports",
        [SF_PORT_IWARP] = "iWARP, which NCCL does not use",
    };
    const struct sf_conf_node *node = conf ? sf_conf_find_node(conf, facts->host) : NULL;
    uint64_t open = 0;
    bool listed = false;

    for (int i = 0; i < facts->port_count; i++) {
        struct sf_port *port = &facts->ports[i];
        enum sf_port_choice choice =
            conf ? sf_conf_choose_port(conf, node, port->name) : SF_PORT_AUTO;

        port->compute = port->dead_rail = false;
        if (!sf_summary_word_ok(port->name)) {
            EXPLAIN(port, "its name cannot be written in a list for NCCL or UCX");
        } else if (choice == SF_PORT_USE) {
            mark_rail(facts, i, 0, "listed in UsePorts= in " SF_CONF_NAME);
            listed = true;
        } else if (port->kind != SF_PORT_DATA) {
            EXPLAIN(port, "%s", unfit[port->kind]);
        } else if (choice == SF_PORT_SKIP) {
            EXPLAIN(port, "left out by UsePorts= or SkipPorts= in " SF_CONF_NAME);
        } else {
            EXPLAIN(port, "not listed in UsePorts= in " SF_CONF_NAME);
            open |= BIT(i);
        }
    }
    if (!listed)
        choose_among(facts, open);
}
