/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/export/topology.h"

#include <stdio.h>
#include <sys/param.h>

#include "plugin/core/util/intern.h"
#include "tools/sfabric/util/order.h"

#define NAME_SIZE 65 /* Slurm takes switch names of up to 64 characters */

enum level {
    FABRIC,
    POD,
    UNIT,
    NODE,
};

struct writer {
    struct sf_selection *selection;
    struct sf_text *text;
    bool yaml;
    struct sf_intern *taken;
};

static const struct sf_node *node_at(const struct sf_selection *selection, int index)
{
    return &selection->cluster->nodes[selection->nodes[index]];
}

static const char *name_at(const struct sf_cluster *cluster, const struct sf_node *node,
                           enum level level)
{
    if (level == NODE)
        return node->name;
    if (node->fabric < 0)
        return "no-fabric";
    if (level == FABRIC)
        return cluster->fabrics[node->fabric].name;
    if (level == POD)
        return cluster->pods[node->pod].name;
    return cluster->units[node->unit].name;
}

/* Puts an index of -1 after all others, which are equal. */
static int compare_presence(int one, int other)
{
    return SF_ORDER(one < 0, other < 0);
}

/* Down to `depth`. Nodes on no fabric come last. */
static int compare_locations(const struct sf_cluster *cluster, const struct sf_node *one,
                             const struct sf_node *other, enum level depth)
{
    int order = compare_presence(one->fabric, other->fabric);

    for (enum level level = FABRIC; level <= depth && !order; level++)
        order = strverscmp(name_at(cluster, one, level), name_at(cluster, other, level));
    return order;
}

struct ranking {
    const struct sf_cluster *cluster;
    const struct sf_node **leaders; /* by domain: its first node; NULL to ignore domains */
};

/* A node in no domain stands for itself. */
static const struct sf_node *leader_of(const struct ranking *ranking, const struct sf_node *node)
{
    return node->domain < 0 ? node : ranking->leaders[node->domain];
}

static int compare_domains(const struct ranking *ranking, const struct sf_node *one,
                           const struct sf_node *other)
{
    const struct sf_node *first = leader_of(ranking, one);
    const struct sf_node *second = leader_of(ranking, other);
    int order = compare_locations(ranking->cluster, first, second, UNIT);

    if (!order)
        order = compare_presence(one->domain, other->domain);
    if (!order)
        order = strverscmp(first->name, second->name);
    return order;
}

static int compare_nodes(const void *a, const void *b, void *context)
{
    const struct ranking *ranking = context;
    const struct sf_node *one = &ranking->cluster->nodes[*(const int *)a];
    const struct sf_node *other = &ranking->cluster->nodes[*(const int *)b];
    int order = 0;

    if (ranking->leaders)
        order = compare_domains(ranking, one, other);
    if (!order)
        order = compare_locations(ranking->cluster, one, other, NODE);
    return order;
}

static void sort_nodes(struct sf_selection *selection, const struct sf_node **leaders)
{
    struct ranking ranking = {selection->cluster, leaders};

    qsort_r(selection->nodes, (size_t)selection->count, sizeof(int), compare_nodes, &ranking);
}

int sf_topology_sort_ranks(struct sf_selection *selection)
{
    const struct sf_node **leaders =
        calloc((size_t)selection->cluster->domain_count + 1, sizeof(const struct sf_node *));

    if (!leaders)
        return -1;
    sort_nodes(selection, NULL);
    for (int i = selection->count - 1; i >= 0; i--)
        if (node_at(selection, i)->domain >= 0)
            leaders[node_at(selection, i)->domain] = node_at(selection, i);
    sort_nodes(selection, leaders);
    free(leaders);
    return 0;
}

/* Slurm has one set of names for all levels, where a fabric's only pod may have the fabric's. */
static void unique_name(struct writer *writer, char name[NAME_SIZE], const char *wanted,
                        const char *suffix)
{
    snprintf(name, NAME_SIZE, "%.64s", wanted);
    if (!writer->taken) {
        writer->text->failed = true;
        return;
    }
    for (int number = 0; sf_intern_find(writer->taken, name, strlen(name)) >= 0; number++)
        snprintf(name, NAME_SIZE, "%.44s-%.5s%d", wanted, suffix, number);
    if (sf_intern_add(writer->taken, name, strlen(name)) < 0)
        writer->text->failed = true;
}

static void list_nodes(const struct writer *writer, int start, int end, struct sf_text *list)
{
    const char **names = calloc((size_t)(end - start) + 1, sizeof(*names));

    if (!names) {
        list->failed = true;
        return;
    }
    for (int i = start; i < end; i++)
        names[i - start] = node_at(writer->selection, i)->name;
    sf_hostlist_format(list, names, end - start);
    free(names);
}

/* `keys` are the entry's two keys in topology.conf, then the same in topology.yaml. */
static void write_entry(struct writer *writer, const char *const keys[4], const char *name,
                        struct sf_text *list)
{
    if (writer->yaml)
        sf_text_printf(writer->text, "      - %s: \"%s\"\n        %s: \"%s\"\n", keys[2], name,
                       keys[3], sf_text_get(list));
    else
        sf_text_printf(writer->text, "%s=%s %s=%s\n", keys[0], name, keys[1], sf_text_get(list));
    writer->text->failed |= list->failed;
    sf_text_free(list);
}

/* Writes a switch for each `level` among nodes `start` to `end`, and lists them in `names`. */
static void write_switches(struct writer *writer, enum level level, int start, int end,
                           struct sf_text *names)
{
    static const char *const leaf_keys[] = {"SwitchName", "Nodes", "switch", "nodes"};
    static const char *const upper_keys[] = {"SwitchName", "Switches", "switch", "children"};
    static const char *const suffixes[] = {"root", "pod", "unit"};
    const struct sf_selection *selection = writer->selection;

    for (int next = start; start < end; start = next) {
        const struct sf_node *first = node_at(selection, start);
        bool leaf = level == UNIT || first->fabric < 0;
        struct sf_text list = {0};
        char name[NAME_SIZE];

        while (next < end &&
               compare_locations(selection->cluster, first, node_at(selection, next), level) == 0)
            next++;
        unique_name(writer, name, name_at(selection->cluster, first, level), suffixes[level]);
        sf_text_printf(names, "%s%s", names->length ? "," : "", name);
        if (leaf) {
            list_nodes(writer, start, next, &list);
            write_entry(writer, leaf_keys, name, &list);
        } else {
            write_switches(writer, level + 1, start, next, &list);
            write_entry(writer, upper_keys, name, &list);
        }
    }
}

static void write_tree(struct sf_selection *selection, bool yaml, struct sf_text *text)
{
    struct writer writer = {selection, text, yaml, sf_intern_create()};
    struct sf_text roots = {0};

    sort_nodes(selection, NULL);
    write_switches(&writer, FABRIC, 0, selection->count, &roots);
    sf_text_free(&roots);
    sf_intern_destroy(writer.taken);
}

/* Returns the size of the smallest block, which is the largest base size that Slurm accepts. */
static int write_blocks(struct sf_selection *selection, bool yaml, struct sf_text *text)
{
    static const char *const keys[] = {"BlockName", "Nodes", "block", "nodes"};
    struct writer writer = {selection, text, yaml, sf_intern_create()};
    const struct sf_cluster *cluster = selection->cluster;
    int smallest = selection->count;

    text->failed |= sf_topology_sort_ranks(selection) < 0;
    for (int start = 0, next = 0; start < selection->count; start = next) {
        const struct sf_node *first = node_at(selection, start);
        struct sf_text list = {0};
        char name[NAME_SIZE];

        while (next < selection->count && node_at(selection, next)->domain == first->domain &&
               (first->domain >= 0 || node_at(selection, next)->unit == first->unit))
            next++;
        if (first->domain < 0 && first->unit < 0)
            continue;
        if (first->domain >= 0)
            unique_name(&writer, name, cluster->domains[first->domain].name, "block");
        else
            unique_name(&writer, name, name_at(cluster, first, UNIT), "block");
        list_nodes(&writer, start, next, &list);
        write_entry(&writer, keys, name, &list);
        smallest = MIN(smallest, next - start);
    }
    sf_intern_destroy(writer.taken);
    return smallest;
}

void sf_topology_tree(struct sf_selection *selection, struct sf_text *text)
{
    sf_text_puts(text, "# From sfabric export, for TopologyPlugin=topology/tree.\n"
                       "# No switch joins two fabrics, so that no job spans them.\n");
    write_tree(selection, false, text);
}

void sf_topology_blocks(struct sf_selection *selection, struct sf_text *text)
{
    sf_text_puts(text, "# From sfabric export, for TopologyPlugin=topology/block.\n");

    int smallest = write_blocks(selection, false, text);

    sf_text_printf(text, "BlockSizes=%d\n", smallest);
}

void sf_topology_yaml(struct sf_selection *selection, bool block, struct sf_text *text)
{
    sf_text_printf(text,
                   "# From sfabric export. A partition picks one with Topology=NAME.\n---\n"
                   "- topology: fabrics\n  cluster_default: %s\n  tree:\n    switches:\n",
                   block ? "false" : "true");
    write_tree(selection, true, text);
    sf_text_printf(text, "- topology: blocks\n  cluster_default: %s\n  block:\n    blocks:\n",
                   block ? "true" : "false");

    int smallest = write_blocks(selection, true, text);

    sf_text_printf(text,
                   "    block_sizes:\n      - %d\n"
                   "- topology: flat\n  cluster_default: false\n  flat: true\n",
                   smallest);
}
