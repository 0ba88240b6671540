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
void sf_topology_read_cores(struct sf_facts *facts, const char *root);

/* Whether a PCI function is a GPU that computes. `class` is the base class and subclass. */
bool sf_gpus_is_gpu(uint32_t model, unsigned class);
/* The GPU at this address, added in PCI order if it is new. NULL past the limit. */
struct sf_gpu *sf_gpus_add(struct sf_facts *facts, const char *pci, struct sf_error *error);
/* Joins the GPUs that have links to NVSwitches, given how many each has. */
void sf_gpus_join_switched(struct sf_facts *facts, const int links[SF_MAX_GPUS]);

/* Sets the names of a port. False if the device's name is too long. */
bool sf_ports_name(struct sf_port *port, const char *device, int number);
/* Adds a copy of `port`. At the limit, ports that can carry no job's traffic make room. */
int sf_ports_add(struct sf_facts *facts, const struct sf_port *port, struct sf_error *error);
/* The link layer from the kernel's word for it, which is "Unknown" for EFA. */
enum sf_layer sf_ports_layer(const struct sf_port *port, const char *word);
/* Takes the subnet prefix and the GUID from an InfiniBand port's first GID. */
void sf_ports_take_gid(struct sf_port *port, const char *gid);
void sf_ports_sort(struct sf_facts *facts);

/* Reads a saved file of any known form, and adds what it shows. */
int sf_saved_read(struct sf_facts *facts, const char *text, size_t length, const char *path,
                  struct sf_error *error);

/*
 * Each fills empty `facts` from cleaned text, which it may change. Returns 1 if the text is of its
 * form, 0 if it is not, or -1.
 */
int sf_saved_read_matrix(struct sf_facts *facts, char *text, const char *path,
                         struct sf_error *error);
int sf_saved_read_ibstat(struct sf_facts *facts, char *text, const char *path,
                         struct sf_error *error);
int sf_saved_read_xml(struct sf_facts *facts, char *text, const char *path, struct sf_error *error);

/* Where both know something, `from` wins. */
int sf_merge(struct sf_facts *to, const struct sf_facts *from, struct sf_error *error);

#endif
