/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the host of each port: by GUID, then by description, then by the last map. */
#include <ctype.h>
#include <inttypes.h>

#include "plugin/core/util/intern.h"
#include "tools/sfabric/scan/model.h"
#include "tools/sfabric/util/order.h"

struct found {
    const char *name;
    int index; /* in order of arrival */
    int observed;
    int imported;
};

struct search {
    struct sf_model *model;
    struct found *found;
    int count;
    const struct sf_endpoint *unnamed; /* the first, as an example */
};

static const char *find_owner(struct search *search, struct sf_host_port *host_port,
                              char name[SF_NAME_SIZE])
{
    struct sf_model *model = search->model;
    const struct sf_host_index *host_index = model->input.host_index;
    const struct sf_endpoint *port = host_port->endpoint;

    host_port->device = "";
    if (!port->guid)
        return sf_host_index_resolve(host_index, port->description);

    enum sf_described described =
        sf_host_index_describe(host_index, port->description, name, &host_port->device);

    host_port->claim = sf_host_index_find_claim(host_index, port->guid);
    if (host_port->claim) {
        if (host_port->claim->published)
            host_port->device = host_port->claim->device;
        return sf_host_index_resolve(host_index, host_port->claim->host);
    }
    if (described == SF_DESCRIBED_HOST)
        return sf_host_index_resolve(host_index, name);
    if (described == SF_DESCRIBED_AGGREGATION) {
        model->scan->totals.aggregation_nodes++;
        return NULL;
    }
    /* An adapter loses its description for a while each time that its host boots. */
    const struct sf_last_port *last = sf_last_map_port(model, port->guid);

    if (last)
        return sf_host_index_resolve(host_index, model->input.last->nodes[last->node].name);
    model->scan->totals.unnamed_ports++;
    if (!search->unnamed)
        search->unnamed = port;
    return NULL;
}

static int add_host_port(struct search *search, const struct sf_endpoint *port)
{
    struct sf_model *model = search->model;
    struct sf_host_port host_port = {.endpoint = port};
    char buffer[SF_NAME_SIZE];
    const char *name = find_owner(search, &host_port, buffer);

    if (!name)
        return 0;
    host_port.host = sf_intern_add(model->names, name, strlen(name));
    if (host_port.host == search->count && SF_APPEND(search->found, search->count))
        search->found[host_port.host] = (struct found){
            .name = sf_intern_keep(model->names, name, strlen(name)), .index = host_port.host};
    if (host_port.host < 0 || host_port.host >= search->count)
        return sf_fail_memory(model->error);
    if (search->count > SF_MAX_NODES)
        return sf_fail(model->error, "more than the limit of %d nodes", SF_MAX_NODES);
    host_port.imported = model->input.graph->switches[port->leaf].imported;
    if (host_port.imported)
        search->found[host_port.host].imported++;
    else
        search->found[host_port.host].observed++;
    model->ports[model->port_count++] = host_port;
    return 0;
}

static int compare_found(const void *a, const void *b)
{
    return strverscmp(((const struct found *)a)->name, ((const struct found *)b)->name);
}

static int add_host(struct sf_model *model, const char *name, struct sf_intern *families)
{
    struct sf_model_host *host = &model->hosts[model->host_count++];
    char stem[SF_NAME_SIZE];
    size_t length = 0;

    for (const char *p = name; *p; p++)
        if (!isdigit((unsigned char)*p))
            stem[length++] = *p;
    host->name = name;
    host->family = sf_intern_add(families, stem, length);
    if (host->family < 0)
        return -1;
    host->last = -1;
    if (model->input.last)
        host->last = sf_map_find_node(model->input.last, name);
    return 0;
}

/* Renumbers hosts by name and sorts the ports by host. What was seen outranks what a file says. */
static int order_hosts(struct search *search)
{
    struct sf_model *model = search->model;
    struct sf_intern *families = sf_intern_create();
    int *hosts = calloc((size_t)search->count + 1, sizeof(*hosts)); /* by order of arrival */
    int *next = calloc((size_t)search->count + 1, sizeof(*next));   /* by host: its next port */
    struct sf_host_port *unsorted = model->ports;
    int total = 0;
    int rc = -1;

    model->ports = calloc((size_t)model->port_count + 1, sizeof(*model->ports));
    model->hosts = calloc((size_t)search->count + 1, sizeof(*model->hosts));
    if (!families || !hosts || !next || !model->ports || !model->hosts)
        goto done;
    SF_SORT(search->found, search->count, compare_found);
    for (int i = 0; i < search->count; i++) {
        const struct found *found = &search->found[i];
        int ports = found->observed ? found->observed : found->imported;

        hosts[found->index] = i;
        if (ports > SF_MAX_PORTS) {
            sf_text_printf(&model->scan->warnings,
                           "left out %s: %d ports go by that name, and a node has at most %d\n",
                           found->name, ports, SF_MAX_PORTS);
            hosts[found->index] = -1;
            ports = 0;
        }
        next[i] = total;
        total += ports;
        if (add_host(model, found->name, families) < 0)
            goto done;
    }
    for (int i = 0; i < model->port_count; i++) {
        struct sf_host_port host_port = unsorted[i];

        host_port.host = hosts[host_port.host];
        if (host_port.host >= 0 && !(host_port.imported && search->found[host_port.host].observed))
            model->ports[next[host_port.host]++] = host_port;
    }
    model->port_count = total;
    rc = 0;
done:
    sf_intern_destroy(families);
    free(hosts);
    free(next);
    free(unsorted);
    return rc;
}

static void warn_of_unnamed(const struct search *search)
{
    const struct sf_endpoint *port = search->unnamed;
    struct sf_scan *scan = search->model->scan;

    sf_text_printf(&scan->warnings,
                   "left out %d port%s whose host is unknown, such as %016" PRIx64 " on %s; run "
                   "`sfabric check --publish` on the nodes, or add a file of HOST: GUID lines\n",
                   scan->totals.unnamed_ports, sf_plural(scan->totals.unnamed_ports), port->guid,
                   search->model->input.graph->switches[port->leaf].description);
}

int sf_hosts_find(struct sf_model *model)
{
    const struct sf_graph *graph = model->input.graph;
    struct search search = {.model = model};
    int rc = -1;

    model->ports = calloc((size_t)graph->endpoint_count + 1, sizeof(*model->ports));
    if (!model->ports)
        return sf_fail_memory(model->error);
    for (int i = 0; i < graph->endpoint_count; i++)
        if (add_host_port(&search, &graph->endpoints[i]) < 0)
            goto done;
    if (search.found && order_hosts(&search) < 0) {
        sf_error_set(model->error, "out of memory");
        goto done;
    }
    if (search.unnamed)
        warn_of_unnamed(&search);
    model->scan->totals.ports = graph->endpoint_count;
    model->scan->totals.hosts = model->host_count;
    rc = 0;
done:
    free(search.found);
    return rc;
}
