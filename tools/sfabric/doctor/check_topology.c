/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slurm's topology, which places the jobs that have no request, against the cabling. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin/core/util/array.h"
#include "plugin/core/util/child.h"
#include "plugin/core/util/keyvalue.h"
#include "tools/sfabric/doctor/doctor.h"
#include "tools/sfabric/util/slurm_file.h"

struct topology {
    struct sf_doctor *doctor;
    char path[PATH_MAX];
    const char *form; /* what sfabric export calls it */
    struct sf_intern *names;
    int *parents; /* for each switch or block, one of the same tree; a root has itself */
    int member_count;
    int *leaf_of; /* for each node, the first switch or block to list it */
    bool blocks;
};

static int member_named(struct topology *topology, const char *name)
{
    int index = sf_intern_add(topology->names, name, strlen(name) + 1);

    if (index != topology->member_count)
        return index;
    if (!SF_APPEND(topology->parents, topology->member_count))
        return -1;
    topology->parents[index] = index;
    return index;
}

static int root_of(const struct topology *topology, int index)
{
    int *parents = topology->parents;

    while (parents[index] != index) {
        parents[index] = parents[parents[index]];
        index = parents[index];
    }
    return index;
}

static void join(struct topology *topology, int parent, int child)
{
    int root = root_of(topology, parent);

    topology->parents[root_of(topology, child)] = root;
}

static int add_switches(struct topology *topology, int parent, const struct sf_hostlist *switches)
{
    for (int i = 0; i < switches->count; i++) {
        int child = member_named(topology, switches->names[i]);

        if (child < 0)
            return -1;
        join(topology, parent, child);
    }
    return 0;
}

static void add_nodes(struct topology *topology, int leaf, const struct sf_hostlist *nodes)
{
    for (int i = 0; i < nodes->count; i++) {
        int node = sf_doctor_node(topology->doctor, nodes->names[i]);

        if (node >= 0 && topology->leaf_of[node] < 0)
            topology->leaf_of[node] = leaf;
    }
}

/* The values of one line, each NULL if it is not there. */
struct entry {
    const char *block_name;
    const char *switch_name;
    const char *switches;
    const char *nodes;
};

/* Cuts `text` up. Of a key that is given twice, the first value counts. */
static struct entry read_entry(char *text)
{
    struct entry entry = {0};

    for (;;) {
        struct sf_keyvalue pair;
        enum sf_keyvalue_token token = sf_keyvalue_next(&text, SF_KEYVALUE_SLURM, &pair);

        if (token == SF_KEYVALUE_END)
            return entry;
        if (token != SF_KEYVALUE_PAIR)
            continue;
        if (!entry.block_name && strcasecmp(pair.key, "BlockName") == 0)
            entry.block_name = pair.value;
        else if (!entry.switch_name && strcasecmp(pair.key, "SwitchName") == 0)
            entry.switch_name = pair.value;
        else if (!entry.switches && strcasecmp(pair.key, "Switches") == 0)
            entry.switches = pair.value;
        else if (!entry.nodes && strcasecmp(pair.key, "Nodes") == 0)
            entry.nodes = pair.value;
    }
}

static int add_entry(struct topology *topology, const struct entry *entry,
                     const struct sf_slurm_line *line, struct sf_error *error)
{
    const char *name = entry->block_name ? entry->block_name : entry->switch_name;
    const char *ranged = entry->switches ? entry->switches : entry->nodes;
    struct sf_hostlist below = {0};
    int status = 0;

    if (entry->block_name)
        topology->blocks = true;
    if (!name || !ranged)
        return 0;

    int self = member_named(topology, name);

    if (self < 0)
        return sf_fail_memory(error);
    if (strcmp(ranged, "(null)") == 0)
        return 0;
    if (sf_hostlist_expand(&below, ranged, error) < 0)
        status = sf_fail(error, "%s:%d: %s", line->path, line->number, error->text);
    else if (!entry->switches)
        add_nodes(topology, self, &below);
    else if (add_switches(topology, self, &below) < 0)
        status = sf_fail_memory(error);
    sf_hostlist_free(&below);
    return status;
}

static int visit(void *context, const struct sf_slurm_line *line, struct sf_error *error)
{
    char *text = strdup(line->text);

    if (!text)
        return sf_fail_memory(error);

    struct entry entry = read_entry(text);
    int status = add_entry(context, &entry, line, error);

    free(text);
    return status;
}

/* The call that would fetch it differs in every release, but what scontrol prints does not. */
static int show_topology(struct sf_text *output)
{
    char *const arguments[] = {"scontrol", "show", "topology", NULL};
    const struct sf_child_options options = {.out = SF_CHILD_CAPTURE, .err = SF_CHILD_DISCARD};
    struct sf_child child;

    if (sf_child_spawn(&child, arguments, &options) < 0)
        return -1;
    sf_child_read_all(&child, output, SF_CHILD_NO_DEADLINE);
    if (sf_child_wait(&child, SF_CHILD_NO_DEADLINE) < 0 || child.exit_code != 0 || output->failed)
        return -1;
    return 0;
}

/* Cuts `output` up, which may be NULL. */
static int visit_output(struct topology *topology, char *output, struct sf_error *error)
{
    struct sf_slurm_line line = {.path = "scontrol show topology"};

    for (char *text; (text = strsep(&output, "\n"));) {
        line.text = sf_text_trim(text);
        line.number++;
        if (visit(topology, &line, error) < 0)
            return -1;
    }
    return 0;
}

static int ask_controller(struct topology *topology, struct sf_error *error)
{
    struct sf_text output = {0};
    int status;

    if (show_topology(&output) < 0)
        status =
            sf_fail(error, "scontrol show topology failed, so %s was not checked", topology->path);
    else
        status = visit_output(topology, output.data, error);
    sf_text_free(&output);
    return status;
}

static int read_topology(struct topology *topology, struct sf_error *error)
{
    const struct sf_doctor *doctor = topology->doctor;

    topology->form = "topology.yaml";
    sf_slurm_file_locate(topology->path, doctor->file.path, topology->form);
    if (doctor->release >= SLURM_VERSION_NUM(25, 5, 0) && access(topology->path, F_OK) == 0)
        return ask_controller(topology, error);
    topology->form = "topology.conf";
    sf_slurm_file_locate(topology->path, doctor->file.path, topology->form);
    if (!sf_slurm_conf_has(&doctor->file, SF_KEY_TOPOLOGY, "tree") &&
        !sf_slurm_conf_has(&doctor->file, SF_KEY_TOPOLOGY, "block"))
        return 0;
    return sf_slurm_file_read(topology->path, visit, topology, error);
}

/* Each gives a node's group in the file or on the fabric, or -1 if the node does not count. */
typedef int grouping(const struct topology *topology, int node);

static int by_leaf(const struct topology *topology, int node)
{
    return topology->leaf_of[node];
}

static int by_root(const struct topology *topology, int node)
{
    if (topology->leaf_of[node] < 0)
        return -1;
    return root_of(topology, topology->leaf_of[node]);
}

static int by_fabric(const struct topology *topology, int node)
{
    return topology->doctor->cluster->nodes[node].fabric;
}

/* Where reach is only assumed, the admin's file may well know better than we do. */
static int by_known_fabric(const struct topology *topology, int node)
{
    int fabric = by_fabric(topology, node);

    if (fabric < 0 || topology->doctor->cluster->fabrics[fabric].reach == SF_REACH_ASSUMED)
        return -1;
    return fabric;
}

static int by_unit(const struct topology *topology, int node)
{
    const struct sf_node *at = &topology->doctor->cluster->nodes[node];

    /* Blocks rightly follow NVLink domains where there are any. */
    if (by_known_fabric(topology, node) < 0 || at->domain >= 0)
        return -1;
    return at->unit;
}

/*
 * Finds two nodes that `together` groups and `apart` separates, and returns how many groups of
 * `together` have such a pair.
 */
static int find_pair(const struct topology *topology, grouping *together, grouping *apart,
                     int pair[2])
{
    const struct sf_cluster *cluster = topology->doctor->cluster;
    int size = topology->member_count + cluster->node_count + 1;
    struct {
        int first; /* node, or -1 */
        bool counted;
    } *groups = calloc(size, sizeof(*groups));
    int count = 0;

    if (!groups)
        return 0;
    for (int i = 0; i < size; i++)
        groups[i].first = -1;
    for (int node = 0; node < cluster->node_count; node++) {
        int group = together(topology, node);

        if (group < 0 || apart(topology, node) < 0 || groups[group].counted)
            continue;
        if (groups[group].first < 0)
            groups[group].first = node;
        if (apart(topology, groups[group].first) == apart(topology, node))
            continue;
        if (!count) {
            pair[0] = groups[group].first;
            pair[1] = node;
        }
        groups[group].counted = true;
        count++;
    }
    free(groups);
    return count;
}

static void compare_fabrics(struct topology *topology)
{
    struct sf_doctor *doctor = topology->doctor;
    const struct sf_cluster *cluster = doctor->cluster;
    const struct sf_node *nodes = cluster->nodes;
    int pair[2] = {0};

    /*
     * Slurm lets a large job span any blocks, so only the nodes of one block must share a fabric.
     */
    if (find_pair(topology, by_root, by_fabric, pair))
        sf_doctor_find(doctor, SF_FINDING_TOPOLOGY_JOINS_FABRICS,
                       "%s puts %s (fabric %s) and %s (fabric %s) in one %s, so a job without a "
                       "request can span fabrics; sfabric export %s gives each its own",
                       topology->path, nodes[pair[0]].name,
                       cluster->fabrics[nodes[pair[0]].fabric].name, nodes[pair[1]].name,
                       cluster->fabrics[nodes[pair[1]].fabric].name,
                       topology->blocks ? "block" : "tree", topology->form);
    if (!topology->blocks && find_pair(topology, by_known_fabric, by_root, pair))
        sf_doctor_find(doctor, SF_FINDING_TOPOLOGY_SPLITS_FABRIC,
                       "%s has no switch above both %s and %s, though both are on fabric %s, so no "
                       "job can use the two; see sfabric export %s",
                       topology->path, nodes[pair[0]].name, nodes[pair[1]].name,
                       cluster->fabrics[nodes[pair[0]].fabric].name, topology->form);
}

static void compare_units(struct topology *topology)
{
    struct sf_doctor *doctor = topology->doctor;
    const struct sf_cluster *cluster = doctor->cluster;
    const struct sf_node *nodes = cluster->nodes;
    int pair[2] = {0};
    int count = find_pair(topology, by_leaf, by_unit, pair);

    if (count) {
        sf_doctor_find(doctor, SF_FINDING_TOPOLOGY_UNITS,
                       "%s has %s and %s in %s, but they are cabled to units %s and %s (%d such in "
                       "all); see sfabric export %s",
                       topology->path, nodes[pair[0]].name, nodes[pair[1]].name,
                       topology->blocks ? "one block" : "one switch",
                       cluster->units[nodes[pair[0]].unit].name,
                       cluster->units[nodes[pair[1]].unit].name, count, topology->form);
        return;
    }
    if (topology->blocks)
        return;
    count = find_pair(topology, by_unit, by_leaf, pair);
    if (count)
        sf_doctor_find(doctor, SF_FINDING_TOPOLOGY_UNITS,
                       "%s has %s and %s under different switches, but both are cabled to unit %s "
                       "(%d such in all); see sfabric export %s",
                       topology->path, nodes[pair[0]].name, nodes[pair[1]].name,
                       cluster->units[nodes[pair[0]].unit].name, count, topology->form);
}

static bool is_left_out(const struct sf_doctor *doctor, int node, const void *context)
{
    const struct topology *topology = context;

    return doctor->cluster->nodes[node].fabric >= 0 && topology->leaf_of[node] < 0;
}

void sf_doctor_check_topology(struct sf_doctor *doctor)
{
    if (!doctor->cluster)
        return;

    size_t size = (doctor->nodes->record_count + 1) * sizeof(int);
    struct topology topology = {
        .doctor = doctor, .names = sf_intern_create(), .leaf_of = malloc(size)};
    struct sf_error why = {"out of memory"};
    struct sf_text names = {0};

    if (topology.leaf_of)
        memset(topology.leaf_of, -1, size);
    if (!topology.names || !topology.leaf_of || read_topology(&topology, &why) < 0) {
        sf_doctor_find(doctor, SF_FINDING_TOPOLOGY_UNREADABLE, "%s", why.text);
    } else if (topology.member_count) {
        compare_fabrics(&topology);
        compare_units(&topology);
        if (sf_doctor_list_nodes(doctor, is_left_out, &topology, &names))
            sf_doctor_find(doctor, SF_FINDING_TOPOLOGY_MISSING_NODES,
                           "%s leaves out %s, which Slurm then cannot place with their "
                           "neighbours; see sfabric export %s",
                           topology.path, sf_text_get(&names), topology.form);
    }
    sf_text_free(&names);
    sf_intern_destroy(topology.names);
    free(topology.parents);
    free(topology.leaf_of);
}
