/* SPDX-License-Identifier: GPL-2.0-or-later */
/* IP interfaces, and which of them can carry a job's bootstrap traffic. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/sfabric/probe/hardware/sources.h"

#define TYPE_INFINIBAND 32
#define MAX_STACK 4 /* a bridge on a VLAN on a bond on an adapter */

/* Best first. Every node is on the ordinary network, and a job keeps that when a rail fails. */
enum interface_rank {
    RANK_ORDINARY,
    RANK_IPOIB,
    RANK_RDMA_ETHERNET,
    RANK_NOT_FOR_BOOTSTRAP,
    RANK_NO_ADDRESS,
};

static struct json_object *find_entry(struct json_object *list, const char *name)
{
    for (size_t i = 0; i < json_object_array_length(list); i++)
        if (!strcmp(sf_json_string(json_object_array_get_idx(list, i), "name", ""), name))
            return json_object_array_get_idx(list, i);
    return NULL;
}

/* Sets the entry's "address", in CIDR form. */
static void set_address(struct json_object *entry, int family, const void *address,
                        const void *netmask, size_t size)
{
    const unsigned char *mask = netmask;
    char text[INET6_ADDRSTRLEN + 4];
    int bits = 0;

    inet_ntop(family, address, text, INET6_ADDRSTRLEN);
    for (size_t i = 0; i < size; i++)
        bits += __builtin_popcount(mask[i]);
    snprintf(text + strlen(text), 5, "/%d", bits);
    if (strncmp(text, "fe80:", 5) != 0)
        sf_json_add_string(entry, "address", text);
}

/* An interface's first IPv4 address is kept, as NCCL takes that one; or else a global IPv6 one. */
static void record_address(struct json_object *entry, const struct ifaddrs *at)
{
    const char *old = sf_json_string(entry, "address", "");
    bool has_ipv4 = *old && !strchr(old, ':');

    if (!at->ifa_addr || !at->ifa_netmask)
        return;
    if (at->ifa_addr->sa_family == AF_INET && !has_ipv4) {
        const struct sockaddr_in *address = (const void *)at->ifa_addr;
        const struct sockaddr_in *mask = (const void *)at->ifa_netmask;

        set_address(entry, AF_INET, &address->sin_addr, &mask->sin_addr, sizeof(mask->sin_addr));
    } else if (at->ifa_addr->sa_family == AF_INET6 && !*old) {
        const struct sockaddr_in6 *address = (const void *)at->ifa_addr;
        const struct sockaddr_in6 *mask = (const void *)at->ifa_netmask;

        set_address(entry, AF_INET6, &address->sin6_addr, &mask->sin6_addr,
                    sizeof(mask->sin6_addr));
    }
}

struct json_object *sf_interfaces_record(void)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) < 0)
        return NULL;

    struct json_object *record = sf_json_create(SF_RECORD_FORMAT);
    struct json_object *list = sf_json_add_array(record, "interfaces");

    for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
        struct json_object *entry = find_entry(list, at->ifa_name);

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
    int bits;

    if (!SF_COPY(text, address))
        return false;

    char *slash = strchr(text, '/');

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
    if (depth >= MAX_STACK)
        return false;
    sf_sysfs_list(root, &entries, SF_SYSFS_NET "/%s", name);
    for (int i = 0; i < entries.count && !found; i++)
        if (strncmp(entries.names[i], "lower_", 6) == 0)
            found = leaves_the_node(root, entries.names[i] + 6, depth + 1);
    sf_sysfs_list_free(&entries);
    return found;
}

static enum interface_rank rank_of(const struct sf_interface *interface, const char *root)
{
    if (!*interface->address)
        return RANK_NO_ADDRESS;
    if (!interface->bootstrap)
        return RANK_NOT_FOR_BOOTSTRAP;
    if (sf_sysfs_number(root, 0, SF_SYSFS_NET "/%s/type", interface->name) == TYPE_INFINIBAND)
        return RANK_IPOIB;
    if (sf_sysfs_exists(root, SF_SYSFS_NET "/%s/device/infiniband", interface->name))
        return RANK_RDMA_ETHERNET;
    return RANK_ORDINARY;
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

/* Keeps the best in order of rank, so that hundreds of veths push out nothing that counts. */
static void insert(struct sf_facts *facts, enum interface_rank *ranks,
                   const struct sf_interface *interface, enum interface_rank rank)
{
    int at = facts->interface_count;

    while (at > 0 && ranks[at - 1] > rank)
        at--;
    if (at == SF_MAX_INTERFACES)
        return;
    facts->interface_count = MIN(facts->interface_count + 1, SF_MAX_INTERFACES);
    for (int i = facts->interface_count - 1; i > at; i--) {
        facts->interfaces[i] = facts->interfaces[i - 1];
        ranks[i] = ranks[i - 1];
    }
    facts->interfaces[at] = *interface;
    ranks[at] = rank;
}

void sf_interfaces_read(struct sf_facts *facts, const char *root, struct json_object *record)
{
    struct json_object *list = sf_json_member(record, "interfaces", json_type_array);
    enum interface_rank ranks[SF_MAX_INTERFACES] = {0};

    facts->interfaces_known = list != NULL;
    facts->interface_count = 0;
    if (!list)
        return;
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        struct sf_interface interface = {0};

        read_interface(&interface, root, json_object_array_get_idx(list, i));
        insert(facts, ranks, &interface, rank_of(&interface, root));
    }
}
