/* SPDX-License-Identifier: GPL-2.0-or-later */
/* IP interfaces, and which of them can carry a job's bootstrap traffic. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/sfabric/probe/sources.h"

#define TYPE_INFINIBAND 32
#define MAX_STACK 4 /* a bridge on a VLAN on a bond on an adapter */

static struct json_object *find_entry(struct json_object *record, const char *name)
{
    struct json_object *list = sf_json_member(record, "interfaces", json_type_array);

    for (size_t i = 0; list && i < json_object_array_length(list); i++)
        if (!strcmp(sf_json_string(json_object_array_get_idx(list, i), "name", ""), name))
            return json_object_array_get_idx(list, i);
    return NULL;
}

/* An interface's first IPv4 address is kept, as NCCL takes that one; or else a global IPv6 one. */
static void record_address(struct json_object *entry, const struct ifaddrs *at)
{
    const char *old = sf_json_string(entry, "address", NULL);
    int family = at->ifa_addr && at->ifa_netmask ? at->ifa_addr->sa_family : AF_UNSPEC;
    size_t offset = family == AF_INET ? offsetof(struct sockaddr_in, sin_addr)
                                      : offsetof(struct sockaddr_in6, sin6_addr);
    char text[INET6_ADDRSTRLEN + 4];
    int bits = 0;

    if (family == AF_INET ? old && !strchr(old, ':') : old || family != AF_INET6)
        return;
    inet_ntop(family, (const char *)at->ifa_addr + offset, text, INET6_ADDRSTRLEN);
    for (int i = 0; i < (family == AF_INET ? 4 : 16); i++)
        bits += __builtin_popcount(((const unsigned char *)at->ifa_netmask)[offset + i]);
    snprintf(text + strlen(text), 5, "/%d", bits);
    if (strncmp(text, "fe80:", 5) != 0)
        sf_json_add_string(entry, "address", text);
}

struct json_object *sf_interfaces_record(void)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) < 0)
        return NULL;

    struct json_object *record = sf_json_create(SF_RECORD_FORMAT);
    struct json_object *list = sf_json_add_array(record, "interfaces");

    for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
        struct json_object *entry = find_entry(record, at->ifa_name);

        if (!entry) {
            entry = sf_json_append_object(list);
            sf_json_add_string(entry, "name", at->ifa_name);
            sf_json_add_bool(entry, "up", at->ifa_flags & IFF_UP && at->ifa_flags & IFF_RUNNING);
        }
        record_address(entry, at);
    }
    freeifaddrs(all);
    return record;
}

/* Writes the network that "10.1.2.3/16" is on. */
static bool find_subnet(char subnet[SF_SUBNET_SIZE], const char *address)
{
    int family = strchr(address, ':') ? AF_INET6 : AF_INET;
    int width = family == AF_INET ? 32 : 128;
    unsigned char bytes[16];
    char text[SF_SUBNET_SIZE];
    char *slash = SF_COPY(text, address) ? strchr(text, '/') : NULL;
    int bits;

    if (!slash)
        return false;
    *slash = '\0';
    if (inet_pton(family, text, bytes) != 1 || !sf_text_to_int(slash + 1, 0, width, &bits))
        return false;
    for (int bit = bits; bit < width; bit++)
        bytes[bit / 8] &= ~(0x80 >> bit % 8);
    snprintf(subnet, SF_SUBNET_SIZE, "%s/%d", inet_ntop(family, bytes, text, sizeof(text)), bits);
    return true;
}

/*
 * Whether an adapter is at the bottom of it, which tells a host's bond, VLAN or bridge from a
 * container's veth, tunnel or bridge without knowing their names. USB links lead to the BMC.
 */
static bool leaves_the_node(const char *root, const char *name, int depth)
{
    struct sf_sysfs_list entries;
    char bus[SF_NAME_SIZE];
    bool found = false;

    if (sf_sysfs_exists(root, SF_SYSFS_NET "/%s/device", name)) {
        sf_sysfs_link(root, bus, sizeof(bus), SF_SYSFS_NET "/%s/device/subsystem", name);
        return strcmp(bus, "usb") != 0;
    }
    sf_sysfs_list(root, &entries, SF_SYSFS_NET "/%s", name);
    for (int i = 0; i < entries.count && depth < MAX_STACK && !found; i++)
        if (strncmp(entries.names[i], "lower_", 6) == 0)
            found = leaves_the_node(root, entries.names[i] + 6, depth + 1);
    sf_sysfs_list_free(&entries);
    return found;
}

/*
 * Lower is better. The node's ordinary network comes first: every node is on it, and a job keeps it
 * when a rail fails.
 */
static int rank(const struct sf_interface *interface, const char *root)
{
    if (!interface->bootstrap)
        return *interface->address ? 3 : 4;
    if (sf_sysfs_number(root, 0, SF_SYSFS_NET "/%s/type", interface->name) == TYPE_INFINIBAND)
        return 1;
    return sf_sysfs_exists(root, SF_SYSFS_NET "/%s/device/infiniband", interface->name) ? 2 : 0;
}

static void read_interface(struct sf_interface *interface, const char *root,
                           struct json_object *entry)
{
    const char *address = sf_json_string(entry, "address", "");
    char state[SF_NAME_SIZE];

    SF_COPY(interface->name, sf_json_string(entry, "name", "?"));
    sf_text_sanitize(interface->name, false);
    sf_sysfs_text(root, state, sizeof(state), SF_SYSFS_NET "/%s/operstate", interface->name);
    interface->up = sf_json_bool(entry, "up") && !strstr(state, "down");
    if (!find_subnet(interface->subnet, address))
        return;
    snprintf(interface->address, sizeof(interface->address), "%.*s", (int)strcspn(address, "/"),
             address);
    interface->bootstrap = interface->up && sf_summary_word_ok(interface->name) &&
                           strncmp(address, "169.254.", 8) != 0 &&
                           strncmp(address, "127.", 4) != 0 &&
                           leaves_the_node(root, interface->name, 0);
}

void sf_interfaces_read(struct sf_facts *facts, const char *root, struct json_object *record)
{
    struct json_object *list = sf_json_member(record, "interfaces", json_type_array);
    int ranks[SF_MAX_INTERFACES];

    facts->interfaces_known = list != NULL;
    facts->interface_count = 0;
    /* Kept in order of rank as they come, so that hundreds of veths push out nothing that counts.
     */
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        struct json_object *entry = json_object_array_get_idx(list, i);
        struct sf_interface interface = {0};
        int at = facts->interface_count;

        read_interface(&interface, root, entry);

        int own = rank(&interface, root);

        facts->interface_count += at < SF_MAX_INTERFACES;
        for (; at > 0 && ranks[at - 1] > own; at--) {
            if (at < SF_MAX_INTERFACES) {
                facts->interfaces[at] = facts->interfaces[at - 1];
                ranks[at] = ranks[at - 1];
            }
        }
        if (at < SF_MAX_INTERFACES) {
            facts->interfaces[at] = interface;
            ranks[at] = own;
        }
    }
}
