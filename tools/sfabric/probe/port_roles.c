/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rails are chosen from the node alone, and never by device name. Each kind of network gets a set
 * of rails, and the set with the most bandwidth near the GPUs wins. A rail that is down stays in
 * its set, so that a fault never promotes a storage port.
 */
#include "tools/sfabric/probe/port_roles.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define BIT(port) (UINT64_C(1) << (port))
#define EXPLAIN(port, ...) snprintf((port)->reason, sizeof((port)->reason), __VA_ARGS__)

/* The rails that one kind of network would give. Sets of ports are masks. */
struct rail_set {
    struct sf_facts *facts;
    enum sf_layer layer;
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

/* The lowest of `ports` above `after`, or -1. */
static int next_port(uint64_t ports, int after)
{
    if (after >= SF_MAX_PORTS - 1)
        return -1;
    ports &= UINT64_MAX << (after + 1);
    return __builtin_ffsll((long long)ports) - 1;
}

#define EACH_PORT(i, ports)       \
    int i = next_port(ports, -1); \
    (i) >= 0;                     \
    (i) = next_port(ports, i)

/* Machines are built with as many rails as divide evenly among their GPUs. */
static bool is_even_share(const struct sf_facts *facts, int rails)
{
    int gpus = facts->gpu_count;

    if (!rails)
        return false;
    if (!gpus)
        return powerof2(rails);
    return gpus % rails == 0 || rails % gpus == 0;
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
        if (facts->ports[i].kind == SF_PORT_DATA && strncmp(facts->ports[i].pci, pci, slot) == 0)
            ports++;
    return ports;
}

static uint64_t nearest_gpus_of(const struct sf_facts *facts, int port)
{
    enum sf_distance distance = sf_port_distance(facts, port);
    uint64_t gpus = 0;

    for (int gpu = 0; gpu < facts->gpu_count; gpu++)
        if (facts->ports[port].distance[gpu] == distance)
            gpus |= BIT(gpu);
    return gpus;
}

/* Those of `ports` that share a trait with `port`. */
static uint64_t like(const struct sf_facts *facts, uint64_t ports, trait *of, int port)
{
    uint64_t value = of(facts, port);
    uint64_t found = 0;

    for (EACH_PORT(i, ports))
        if (of(facts, i) == value)
            found |= BIT(i);
    return found;
}

/* Those of `ports` that have the trait of most of `voters`; all of them if there is no majority. */
static uint64_t like_most(const struct sf_facts *facts, uint64_t ports, trait *of, uint64_t voters)
{
    for (EACH_PORT(i, voters))
        if (2 * count(like(facts, voters, of, i)) > count(voters))
            return like(facts, ports, of, i);
    return ports;
}

/* Divides ports by the GPUs that they are nearest to. Returns how many groups there are. */
static int split_by_gpus(const struct sf_facts *facts, uint64_t ports, uint64_t *groups)
{
    int found = 0;

    while (ports) {
        uint64_t group = like(facts, ports, nearest_gpus_of, __builtin_ctzll(ports));

        groups[found++] = group;
        ports &= ~group;
    }
    return found;
}

/* The rate at which these ports give the most bandwidth. */
static int main_rate(const struct sf_facts *facts, uint64_t ports)
{
    int best = 0;
    int most = 0;

    for (EACH_PORT(i, ports)) {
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

        for (EACH_PORT(i, others))
            if (facts->ports[i].distance[gpu] <= facts->ports[port].distance[gpu])
                nearest = false;
        if (nearest)
            return true;
    }
    return false;
}

/* Where ports share PCIe switches with the GPUs, drops those that do not. Returns the rest. */
static uint64_t keep_near(struct rail_set *set, uint64_t ports)
{
    struct sf_facts *facts = set->facts;
    uint64_t groups[SF_MAX_PORTS];
    uint64_t near = 0;

    for (EACH_PORT(i, ports)) {
        enum sf_distance distance = sf_port_distance(facts, i);

        if (distance != SF_DISTANCE_UNKNOWN && distance <= SF_DISTANCE_PXB)
            near |= BIT(i);
    }

    uint64_t near_linked = near & set->linked;
    uint64_t far_linked = ports & ~near & set->linked;
    int gbps = main_rate(facts, near_linked);
    int group_count = split_by_gpus(facts, near, groups);

    if (near_linked)
        set->near = gbps >= main_rate(facts, far_linked) || group_count >= count(far_linked);
    else
        set->near = group_count > 1 && group_count > count(far_linked);
    if (!set->near)
        return ports;

    uint64_t same_subnet = like_most(facts, far_linked, subnet_of, near_linked);
    uint64_t kept = near;

    for (EACH_PORT(i, ports & ~near)) {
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

static void find_typical(struct rail_set *set, uint64_t ports)
{
    const struct sf_facts *facts = set->facts;
    uint64_t usual = 0;

    set->gbps = main_rate(facts, ports & set->linked);
    for (EACH_PORT(i, ports & set->linked)) {
        if (facts->ports[i].gbps == set->gbps)
            usual |= BIT(i);
        if (facts->ports[i].gbps >= set->gbps)
            set->fast |= BIT(i);
    }
    set->usual_model = like_most(facts, ports, model_of, usual ? usual : ports);
    /* A port that no subnet manager has reached is on no other subnet. */
    set->usual_subnet = like_most(facts, ports, subnet_of, usual);
    for (EACH_PORT(i, ports))
        if (!sf_port_is_up(&facts->ports[i]))
            set->usual_subnet |= BIT(i);
    usual &= set->usual_model & set->usual_subnet;
    set->typical = like_most(facts, usual, card_size_of, usual);
}

/* The typical ports of `group`, and then the likeliest others, up to `wanted` in all. */
static uint64_t fill(const struct rail_set *set, uint64_t group, int wanted)
{
    uint64_t same_card = like_most(set->facts, group, card_size_of, set->typical);
    uint64_t usual = set->usual_model & set->usual_subnet;
    const uint64_t likeliest_first[] = {
        set->fast & set->usual_subnet & same_card,
        usual & same_card & set->linked,
        usual & same_card,
        set->fast & set->usual_subnet,
        usual & set->linked,
        usual,
        set->fast,
    };
    uint64_t rails = group & set->typical;

    for (size_t rank = 0; rank < SF_COUNT(likeliest_first); rank++)
        for (EACH_PORT(i, group & likeliest_first[rank]))
            if (count(rails) < wanted)
                rails |= BIT(i);
    return rails;
}

/* Every set of GPUs gets as many rails as the others have. */
static uint64_t choose_by_gpu(struct rail_set *set, uint64_t ports)
{
    uint64_t groups[SF_MAX_PORTS];
    int group_count = split_by_gpus(set->facts, fill(set, ports, SF_MAX_PORTS), groups);
    int fewest_possible = SF_MAX_PORTS;
    int most_working = 1;
    uint64_t rails = 0;

    for (int i = 0; i < group_count; i++) {
        fewest_possible = MIN(fewest_possible, count(groups[i]));
        most_working = MAX(most_working, count(groups[i] & set->typical));
    }

    int wanted = MIN(fewest_possible, most_working);

    for (int i = 0; i < group_count; i++) {
        uint64_t chosen = fill(set, groups[i], wanted);

        rails |= chosen;
        if (count(chosen) > wanted)
            set->surplus |= chosen;
    }
    return rails;
}

/* With no help from distance, a gap shows only as an odd number of rails. */
static uint64_t choose_by_count(const struct rail_set *set, uint64_t ports)
{
    int wanted = count(set->typical);

    if (!wanted)
        return fill(set, ports & set->linked, SF_MAX_PORTS);
    while (wanted < SF_MAX_PORTS && !is_even_share(set->facts, wanted))
        wanted++;

    uint64_t rails = fill(set, ports, wanted);

    if (count(rails) != wanted)
        return set->typical;
    return rails;
}

static void explain_spare(const struct rail_set *set, int index)
{
    struct sf_port *port = &set->facts->ports[index];

    if (!(set->linked & BIT(index)))
        EXPLAIN(port, "down, and no rail is missing in its place");
    else if (port->gbps != set->gbps)
        EXPLAIN(port, "runs at %d Gb/s, while the compute ports run at %d", port->gbps, set->gbps);
    else if (!(set->usual_subnet & BIT(index)))
        EXPLAIN(port, "on another InfiniBand subnet than the compute ports");
    else
        EXPLAIN(port, "another kind of card than the compute ports, which are complete without it");
}

/* Chooses among those of `allowed` that are of the set's kind of network. */
static void choose_rails(struct rail_set *set, uint64_t allowed)
{
    const struct sf_facts *facts = set->facts;
    uint64_t ports = 0;

    for (EACH_PORT(i, allowed)) {
        if (facts->ports[i].layer != set->layer)
            continue;
        ports |= BIT(i);
        if (facts->ports[i].state != SF_PORT_DOWN)
            set->linked |= BIT(i);
    }
    ports = keep_near(set, ports);
    find_typical(set, ports);
    if (set->near)
        set->rails = choose_by_gpu(set, ports);
    else
        set->rails = choose_by_count(set, ports);
    /* A port that would make an even number of rails odd was never one of them. */
    if (!is_even_share(facts, count(set->rails)) &&
        is_even_share(facts, count(set->rails & set->fast)) &&
        2 * count(set->rails & set->fast) > count(set->rails))
        set->rails &= set->fast;
    for (EACH_PORT(i, ports & ~set->rails))
        explain_spare(set, i);
}

/*
 * Bandwidth counts more beside the GPUs. It counts double under a subnet manager, since every
 * Ethernet port of these adapters shows as RoCE whether or not its network was built for that.
 */
static long weigh(const struct rail_set *set, int fastest)
{
    bool linked = set->rails & set->linked;
    long gbps = linked ? set->gbps : fastest / 2;
    long weight = count(set->rails) * MAX(gbps, 1);

    if (set->near)
        weight *= 4;
    if (linked && sf_layer_kinds[set->layer].subnet_manager)
        weight *= 2;
    return weight;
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

/* Why a port is a rail. */
static const char *rail_reason(const struct rail_set *set, int port)
{
    if (set->surplus & BIT(port))
        return "nearest to its GPUs, which have more such ports than the others; if one is for "
               "storage, list it in SkipPorts=";
    if (set->near)
        return "nearest to its GPUs";
    return "among the node's best ports";
}

/* The set of the greatest weight; between equal ones, that of the preferred kind of network. */
static struct rail_set find_best(struct sf_facts *facts, uint64_t ports)
{
    struct rail_set best = {0};
    long most = 0;
    int fastest = 0;

    for (EACH_PORT(i, ports))
        if (sf_port_is_up(&facts->ports[i]))
            fastest = MAX(fastest, facts->ports[i].gbps);
    for (enum sf_layer layer = 0; layer < SF_LAYER_COUNT; layer++) {
        struct rail_set set = {.facts = facts, .layer = layer};

        choose_rails(&set, ports);

        long weight = weigh(&set, fastest);
        bool preferred = sf_layer_kinds[layer].preference > sf_layer_kinds[best.layer].preference;

        if (weight > most || (weight == most && preferred)) {
            most = weight;
            best = set;
        }
    }
    return best;
}

static void choose_among(struct sf_facts *facts, uint64_t ports)
{
    struct rail_set best = find_best(facts, ports);

    if (!best.rails)
        return;
    for (EACH_PORT(i, ports)) {
        struct sf_port *port = &facts->ports[i];

        if (best.rails & BIT(i))
            mark_rail(facts, i, best.gbps, rail_reason(&best, i));
        else if (port->layer != best.layer && port->layer == SF_LAYER_UNKNOWN)
            EXPLAIN(port, "its link layer is unknown");
        else if (port->layer != best.layer)
            EXPLAIN(port, "%s, while the compute ports are %s", sf_layer_kinds[port->layer].link,
                    sf_layer_name(best.layer));
    }
}

void sf_port_roles_assign(struct sf_facts *facts, const struct sf_conf *conf)
{
    static const char *const unfit[] = {
        [SF_PORT_MANAGEMENT] = "only manages the NVSwitch",
        [SF_PORT_SMI] = "only carries subnet management",
        [SF_PORT_VIRTUAL] = "a virtual function of another of the node's ports",
        [SF_PORT_IWARP] = "iWARP, which NCCL does not use",
    };
    const struct sf_conf_node *node = NULL;
    uint64_t open = 0;
    bool listed = false;

    if (conf)
        node = sf_conf_find_node(conf, facts->host);
    for (int i = 0; i < facts->port_count; i++) {
        struct sf_port *port = &facts->ports[i];
        enum sf_port_choice choice = SF_PORT_AUTO;

        if (conf)
            choice = sf_conf_choose_port(conf, node, port->name);
        port->compute = false;
        port->dead_rail = false;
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
