/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any map that is accepted must survive a round trip, and be safe to join and to export. */
#include <stdlib.h>

#include "tools/sfabric/export/topology.h"
#include "tools/sfabric/scan/join.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void export_all(const struct sf_map *map)
{
    struct sf_cluster *cluster = sf_join_offline(map, &(struct sf_conf){0}, NULL);
    struct sf_selection all = {.cluster = cluster,
                               .nodes = calloc((size_t)map->node_count + 1, sizeof(int))};
    struct sf_text text = {0};

    for (; cluster && all.nodes && all.count < cluster->node_count; all.count++)
        all.nodes[all.count] = all.count;
    if (all.count)
        sf_topology_yaml(&all, false, &text);
    sf_text_free(&text);
    free(all.nodes);
    sf_cluster_destroy(cluster);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sf_error error;
    struct sf_map *map = sf_map_parse((const char *)data, size, "map", &error);
    struct sf_text text = {0};

    if (!map)
        return 0;
    sf_map_format(map, &text);

    struct sf_map *again = sf_map_parse(text.data, text.length, "again", &error);

    if (!again || again->node_count != map->node_count || again->fault_count != map->fault_count)
        abort();
    export_all(map);
    sf_map_destroy(again);
    sf_map_destroy(map);
    sf_text_free(&text);
    return 0;
}
