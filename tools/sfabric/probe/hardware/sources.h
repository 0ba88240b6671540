/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The parts of the probe. What is not in a file, namely NVML's answers and the IP addresses, is
 * first taken down as a JSON record; a capture holds those records, so it replays through the same
 * code as a live machine. `root` is as in sysfs.h.
 */
#ifndef SF_CMD_PROBE_SOURCES_H
#define SF_CMD_PROBE_SOURCES_H

#include "plugin/core/node/sysfs.h"
#include "plugin/core/util/json.h"

#define SF_RECORD_FORMAT 1
#define SF_RECORD_NVML "/nvml.json"
#define SF_RECORD_INTERFACES "/interfaces.json"
#define SF_RECORD_GRES "/gres.conf"

#define SF_VENDOR_AMAZON 0x1d0f
#define SF_VENDOR_MELLANOX 0x15b3
#define SF_VENDOR_NVIDIA 0x10de

/* Each takes a record of this machine, which the caller puts. */
struct json_object *sf_nvml_record(void);
struct json_object *sf_interfaces_record(void);

/* Each adds to `facts`, and they are called in this order. A record may be NULL. */
void sf_interfaces_read(struct sf_facts *facts, const char *root, struct json_object *record);
int sf_gpus_read(struct sf_facts *facts, const char *root, struct json_object *nvml,
                 struct sf_error *error);
int sf_ports_read(struct sf_facts *facts, const char *root, struct sf_error *error);

/* Whether a PCI function is a GPU that computes. `class` is the base class and subclass. */
bool sf_gpus_is_gpu(uint32_t model, unsigned class);
/* The GPU at this address, added in PCI order if it is new. NULL past the limit. */
struct sf_gpu *sf_gpus_add(struct sf_facts *facts, const char *pci, struct sf_error *error);
/* Joins the GPUs that have links to NVSwitches, given how many each has. */
void sf_gpus_join_switched(struct sf_facts *facts, const int links[SF_MAX_GPUS]);

/* Sets the names of a port. False if the device's name is too long. */
bool sf_ports_name(struct sf_port *port, const char *device, int number);
/* What a device is for, as far as its name alone tells. */
enum sf_port_kind sf_ports_kind_by_name(const char *device);
/* Adds a copy of `port`. At the limit, ports that can carry no job's traffic make room. */
int sf_ports_add(struct sf_facts *facts, const struct sf_port *port, struct sf_error *error);
/* The link layer from the kernel's word for it, which is "Unknown" for EFA. */
enum sf_layer sf_ports_layer(const struct sf_port *port, const char *word);
/* Takes the subnet prefix and the GUID from an InfiniBand port's first GID. */
void sf_ports_take_gid(struct sf_port *port, const char *gid);
/* By PCI address, device and port number; ports without an address come last. */
void sf_ports_sort(struct sf_facts *facts);

#endif
