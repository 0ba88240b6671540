/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/export/topology.h"

#include <stdio.h>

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
    if (level == NODE || node->fabric < 0)
        return level == NODE ? node->name : "no-fabric";
    return level == FABRIC ? cluster->fabrics[node->fabric].name
           : level == POD  ? cluster->pods[node->pod].name
                           : cluster->units[node->unit].name;
}

/* Down to `depth`. Nodes on no fabric come last. */
static int compare_places(const struct sf_cluster *cluster, const struct sf_node *one,
                          const struct sf_node *other, enum level depth)
{
    int order = (one->fabric < 0) - (other->fabric < 0);

    for (enum level level = FABRIC; level <= depth && !order; level++)
        order = strverscmp(name_at(cluster, one, level), name_at(cluster, other, level));
    return order;
}

struct ranking {
    const struct sf_cluster *cluster;
    const struct sf_node **leaders; /* by domain: its first node; NULL to ignore domains */
};

static int compare_nodes(const void *a, const void *b, void *context)
{
    const struct ranking *ranking = context;
    const struct sf_node *one = &ranking->cluster->nodes[*(const int *)a];
    const struct sf_node *other = &ranking->cluster->nodes[*(const int *)b];
    int order = 0;

    if (ranking->leaders) {
        const struct sf_node *first = one->domain < 0 ? one : ranking->leaders[one->domain];
        const struct sf_node *second = other->domain < 0 ? other : ranking->leaders[other->domain];

        order = compare_places(ranking->cluster, first, second, UNIT);
        order = order ? order : (one->domain < 0) - (other->domain < 0);
        order = order ? order : strverscmp(first->name, second->name);
    }
    return order ? order : compare_places(ranking->cluster, one, other, NODE);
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
static void unique_name(struct writer *writer, char name[NAME_SIZE], const char *wish,
                        const char *suffix)
{
    for (int attempt = 0;; attempt++) {
        int known = writer->taken ? sf_intern_count(writer->taken) : 0;

        if (attempt == 0)
            snprintf(name, NAME_SIZE, "%.64s", wish);
        else
            snprintf(name, NAME_SIZE, "%.44s-%.5s%d", wish, suffix, attempt - 1);

        int index = writer->taken ? sf_intern_add(writer->taken, name, strlen(name)) : -1;

        writer->text->failed |= index < 0;
        if (index < 0 || index == known)
            return;
    }
}

static void list_nodes(const struct writer *writer, int start, int end, struct sf_text *list)
{
    const char **names = calloc((size_t)(end - start) + 1, sizeof(*names));

    list->failed |= !names;
    for (int i = start; names && i < end; i++)
        names[i - start] = node_at(writer->selection, i)->name;
    if (names)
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
               compare_places(selection->cluster, first, node_at(selection, next), level) == 0)
            next++;
        unique_name(writer, name, name_at(selection->cluster, first, level), suffixes[level]);
        sf_text_printf(names, "%s%s", names->length ? "," : "", name);
        if (leaf)
            list_nodes(writer, start, next, &list);
        else
            write_switches(writer, level + 1, start, next, &list);
        write_entry(writer, leaf ? leaf_keys : upper_keys, name, &list);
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
        unique_name(&writer, name,
                    first->domain < 0 ? name_at(cluster, first, UNIT)
                                      : cluster->domains[first->domain].name,
                    "block");
        list_nodes(&writer, start, next, &list);
        write_entry(&writer, keys, name, &list);
        smallest = next - start < smallest ? next - start : smallest;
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
