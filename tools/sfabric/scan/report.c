/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/report.h"

#include <stdlib.h>
#include <string.h>

static void describe_fabric(const struct sf_map *map, int index, struct sf_text *text)
{
    const struct sf_map_fabric *fabric = &map->fabrics[index];
    int nodes = 0;
    int units = 0;

    for (int i = 0; i < map->unit_count; i++) {
        units += map->units[i].fabric == index;
        nodes += map->units[i].fabric == index ? map->units[i].node_count : 0;
    }
    sf_text_printf(text, "%s: %s %s, %s; %d node%s in %d unit%s", fabric->name,
                   fabric->compute ? "compute" : "storage", sf_layer_name(fabric->layer),
                   sf_reach_key(fabric->reach), nodes, sf_plural(nodes), units, sf_plural(units));
    if (fabric->switches)
        sf_text_printf(text, ", %d switch%s", fabric->switches, fabric->switches == 1 ? "" : "es");
    if (fabric->rails)
        sf_text_printf(text, ", %d %srail%s", fabric->rails,
                       fabric->isolated_rails ? "isolated " : "", sf_plural(fabric->rails));
    if (fabric->gbps)
        sf_text_printf(text, " of %d Gb/s", fabric->gbps);
    sf_text_puts(text, "\n");
}

static void describe_unit(const struct sf_map *map, const struct sf_map_unit *unit,
                          struct sf_text *text)
{
    const char **names = calloc((size_t)unit->node_count + 1, sizeof(*names));

    text->failed |= !names;
    for (int i = 0; names && i < unit->node_count; i++)
        names[i] = map->nodes[unit->nodes[i]].name;
    sf_text_printf(text, "  %-6s %-6s %4d  ", unit->pod, unit->name, unit->node_count);
    if (names)
        sf_hostlist_format(text, names, unit->node_count);
    sf_text_puts(text, "\n");
    free(names);
}

void sf_report_text(const struct sf_map *map, struct sf_text *text)
{
    for (int i = 0; i < map->fabric_count; i++) {
        describe_fabric(map, i, text);
        for (int j = 0; j < map->unit_count && map->fabrics[i].compute; j++)
            if (map->units[j].fabric == i)
                describe_unit(map, &map->units[j], text);
    }
    if (map->fault_count)
        sf_text_printf(text, "%d fault%s:\n", map->fault_count, sf_plural(map->fault_count));
    for (int i = 0; i < map->fault_count; i++)
        sf_text_printf(text, "  %s %s: %s\n", map->nodes[map->faults[i].node].name,
                       map->faults[i].kind, map->faults[i].detail);
}

void sf_report_json(const struct sf_map *map, const struct sf_scan *scan, const char *saved,
                    struct sf_text *text)
{
    const struct sf_census *seen = &scan->census;
    char *warnings = strdup(sf_text_get(&scan->warnings));
    char *path = saved ? strdup(saved) : NULL;
    const char *comma = "";

    text->failed |= !warnings || (saved && !path);
    sf_text_puts(text, "{\n");
    sf_map_format_members(map, text);
    sf_text_printf(text,
                   ",\n  \"seen\": {\"subnets\": %d, \"switches\": %d, \"links\": %d, "
                   "\"ports\": %d, \"aggregation_nodes\": %d, \"unnamed_ports\": %d, "
                   "\"hosts\": %d},\n  \"warnings\": [",
                   seen->subnets, seen->switches, seen->links, seen->ports, seen->aggregation_nodes,
                   seen->unnamed_ports, seen->hosts);
    for (char *rest = warnings, *line; (line = strsep(&rest, "\n")) && *line; comma = ",") {
        sf_text_sanitize(line, false);
        sf_text_printf(text, "%s\n    ", comma);
        sf_map_format_string(line, text);
    }
    sf_text_puts(text, "\n  ],\n  \"saved\": ");
    if (path) {
        sf_text_sanitize(path, false);
        sf_map_format_string(path, text);
    } else {
        sf_text_puts(text, "null");
    }
    sf_text_puts(text, "\n}\n");
    free(warnings);
    free(path);
}
