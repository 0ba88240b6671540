/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The output of ibstat. Lines are known by their labels, since indentation does not survive. */
#include <stdlib.h>
#include <string.h>

#include "tools/sfabric/probe/sources.h"
#include "tools/sfabric/util/command.h"

struct listing {
    struct sf_facts *facts;
    const char *path;
    int line;
    struct sf_port device; /* what its ports share; no name before the first */
    int device_line;
    int device_ports;
    struct sf_port port; /* the one being read; number 0 for none */
    int port_line;
    bool has_rate;
    bool has_layer;
};

/* What follows `label` on the line, or NULL. Some lines have a prefix from srun or pdsh. */
static char *value_of(char *line, const char *label)
{
    char *at = strstr(line, label);

    return at ? sf_text_trim(at + strlen(label)) : NULL;
}

static int index_of(const char *word, const char *const *words, int count)
{
    for (int i = 1; i < count; i++)
        if (strcasecmp(word, words[i]) == 0)
            return i;
    return 0;
}

static int finish_port(struct listing *listing, struct sf_error *error)
{
    struct sf_port *port = &listing->port;

    if (!port->number)
        return 0;
    if (!port->state || !listing->has_rate)
        return sf_fail(error, "%s:%d: port %s has no %s; was the output cut short?", listing->path,
                       listing->port_line, port->name, port->state ? "rate" : "state");
    for (int i = 0; i < listing->facts->port_count; i++)
        if (strcmp(listing->facts->ports[i].name, port->name) == 0)
            return sf_fail(error, "%s:%d: port %s is listed twice; give one machine at a time",
                           listing->path, listing->port_line, port->name);
    /* Old releases print no link layer. */
    if (!listing->has_layer && port->sm_lid)
        port->layer = SF_LAYER_IB;
    if (port->layer != SF_LAYER_IB)
        port->guid = 0;
    if (sf_ports_add(listing->facts, port, error) < 0)
        return sf_fail(error, "%s:%d: %s", listing->path, listing->port_line, error->text);
    port->number = 0;
    listing->device_ports++;
    return 0;
}

static int finish_device(struct listing *listing, struct sf_error *error)
{
    if (finish_port(listing, error) < 0)
        return -1;
    if (*listing->device.device && !listing->device_ports)
        return sf_fail(error, "%s:%d: %s has no port; give the whole output of plain ibstat",
                       listing->path, listing->device_line, listing->device.device);
    return 0;
}

static int start_device(struct listing *listing, char *name, struct sf_error *error)
{
    if (finish_device(listing, error) < 0)
        return -1;
    name[strcspn(name, "'")] = '\0';
    sf_text_sanitize(name, false);
    listing->device = (struct sf_port){.kind = strncmp(name, "smi", 3) ? 0 : SF_PORT_SMI};
    listing->device_line = listing->line;
    listing->device_ports = 0;
    if (!*name || !sf_ports_name(&listing->device, name, UINT16_MAX))
        return sf_fail(error, "%s:%d: \"%.80s\" cannot be a device's name", listing->path,
                       listing->line, name);
    return 0;
}

static int start_port(struct listing *listing, int number, struct sf_error *error)
{
    if (finish_port(listing, error) < 0)
        return -1;
    listing->port = listing->device;
    listing->port_line = listing->line;
    listing->has_rate = listing->has_layer = false;
    sf_ports_name(&listing->port, listing->device.device, number);
    return 0;
}

static int read_port_line(struct listing *listing, char *line, struct sf_error *error)
{
    static const char *const states[] = {"", "Down", "Initializing", "Armed", "Active"};
    static const char *const physical[] = {"",
                                           "Sleep",
                                           "Polling",
                                           "Disabled",
                                           "PortConfigurationTraining",
                                           "LinkUp",
                                           "LinkErrorRecovery"};
    struct sf_port *port = &listing->port;
    bool good = true;
    char *value;

    if ((value = value_of(line, "State:"))) {
        good = !port->state && (port->state = index_of(value, states, SF_COUNT(states)));
    } else if ((value = value_of(line, "Physical state:"))) {
        port->phys_state = index_of(value, physical, SF_COUNT(physical));
    } else if ((value = value_of(line, "Rate:"))) {
        value[strcspn(value, ". ")] = '\0'; /* "2.5", "40 (FDR10)" */
        good = listing->has_rate = sf_text_to_int(value, 0, UINT16_MAX, &port->gbps);
    } else if ((value = value_of(line, "SM lid:"))) {
        good = sf_text_to_int(value, 0, UINT16_MAX, &port->sm_lid);
    } else if ((value = value_of(line, "Port GUID:"))) {
        port->guid = strtoull(value, NULL, 16);
    } else if ((value = value_of(line, "Link layer:"))) {
        port->layer = sf_ports_layer(port, value);
        good = listing->has_layer = port->layer || strcasecmp(value, "Unknown") == 0;
    }
    return good ? 0
                : sf_fail(error, "%s:%d: cannot read \"%.80s\" for port %s", listing->path,
                          listing->line, sf_text_trim(line), port->name);
}

/* Joins each run of blanks into one space, so that labels match however they were aligned. */
static void squeeze(char *line)
{
    char *to = line;

    for (const char *from = line; *from; from++)
        if (!strchr(" \t", *from) || (to > line && to[-1] != ' '))
            *to++ = *from == '\t' ? ' ' : *from;
    *to = '\0';
}

static int read_line(struct listing *listing, char *line, struct sf_error *error)
{
    char *value;
    char *end;
    int id;

    squeeze(line);
    if ((value = value_of(line, "CA '")) || (value = value_of(line, "CA: '")))
        return start_device(listing, value, error);
    if (!*listing->device.device)
        return 0;
    if (strstr(line, "ibpanic:")) {
        sf_command_warn("%s:%d: ibstat failed here, so later devices are missing: %.200s",
                        listing->path, listing->line, line);
        return 0;
    }
    /* The type is the PCI device's number, in decimal. */
    if ((value = value_of(line, "CA type: MT")) && sf_text_to_int(value, 1, UINT16_MAX, &id))
        listing->device.model = (uint32_t)SF_VENDOR_MELLANOX << 16 | id;
    if ((value = value_of(line, "Port ")) && (id = (uint16_t)strtoul(value, &end, 10)) &&
        strcmp(end, ":") == 0)
        return start_port(listing, id, error);
    return listing->port.number ? read_port_line(listing, line, error) : 0;
}

int sf_saved_read_ibstat(struct sf_facts *facts, char *text, const char *path,
                         struct sf_error *error)
{
    struct listing listing = {facts, path};

    for (char *line; (line = strsep(&text, "\n"));) {
        listing.line++;
        if (read_line(&listing, line, error) < 0)
            return -1;
    }
    if (finish_device(&listing, error) < 0)
        return -1;
    facts->ports_known = facts->port_count > 0;
    return facts->ports_known;
}
