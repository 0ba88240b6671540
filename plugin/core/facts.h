/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of one node's GPUs, NVLinks and ports. What a capture does not show is unknown. */
#ifndef SF_FACTS_H
#define SF_FACTS_H

#include "plugin/core/conf.h"
#include "plugin/core/summary.h"

#define SF_FACTS_FORMAT 1
#define SF_STATE_DIR "/run/slurm-fabric"
#define SF_FACTS_CACHE SF_STATE_DIR "/facts.json"

#define SF_PCI_SIZE 20 /* 0000:18:00.0 */
#define SF_MAX_INTERFACES 64
#define SF_MAX_PKEYS 16

/* How far a port is from a GPU, in nvidia-smi's words, nearest first. */
enum sf_distance {
    SF_DISTANCE_UNKNOWN,
    SF_DISTANCE_PIX,
    SF_DISTANCE_PXB,
    SF_DISTANCE_PHB,
    SF_DISTANCE_NODE,
    SF_DISTANCE_SYS,
};

enum sf_port_state {
    SF_PORT_STATE_UNKNOWN,
    SF_PORT_DOWN,
    SF_PORT_INIT,
    SF_PORT_ARMED,
    SF_PORT_ACTIVE,
};

enum sf_gdr {
    SF_GDR_UNKNOWN,
    SF_GDR_NONE,
    SF_GDR_PEERMEM,
    SF_GDR_DMABUF,
};

/* NVML's fabric state: whether the fabric manager has registered the GPU. */
enum sf_gpu_fabric {
    SF_GPU_FABRIC_UNKNOWN, /* not reported, or a GPU that needs no manager */
    SF_GPU_FABRIC_NOT_STARTED,
    SF_GPU_FABRIC_IN_PROGRESS,
    SF_GPU_FABRIC_FAILED,
    SF_GPU_FABRIC_READY,
};

/* Numbers are 0 and strings empty where unknown, unless a comment says otherwise. */
struct sf_gpu {
    char pci[SF_PCI_SIZE];
    char uuid[SF_NAME_SIZE];
    char name[SF_NAME_SIZE];
    uint32_t model; /* PCI vendor << 16 | device */
    int minor;      /* of /dev/nvidiaN; -1 if unknown */
    int gres_index;
    int memory_mib;
    bool mig;
    int nvlink_gen;
    int nvlink_mbps;            /* MB/s a link, one way */
    int nvlinks;                /* active */
    int nvlinks_down;           /* present but inactive; unbridged PCIe cards have these too */
    uint8_t links[SF_MAX_GPUS]; /* NVLinks to each GPU, direct or through a switch */
    enum sf_gpu_fabric fabric;
    char domain[SF_DOMAIN_SIZE];
};

struct sf_port {
    char name[SF_NAME_SIZE]; /* "mlx5_0:1" */
    char device[SF_NAME_SIZE];
    int number;
    char pci[SF_PCI_SIZE];
    uint32_t model;
    uint64_t guid;
    enum sf_layer layer; /* SF_LAYER_ROCE for any Ethernet port */
    enum sf_port_state state;
    int phys_state; /* sysfs's number: 2 Polling, 3 Disabled, 5 LinkUp */
    int gbps;
    int width; /* lanes */
    char netdev[SF_NAME_SIZE];
    int pkey_count;
    struct {
        uint16_t index;
        uint16_t value; /* the top bit is full membership */
    } pkeys[SF_MAX_PKEYS];
    uint8_t distance[SF_MAX_GPUS]; /* enum sf_distance, to each GPU */

    bool compute;     /* chosen to carry jobs' traffic */
    bool dead_rail;   /* would be chosen if it were healthy */
    char reason[160]; /* why it was chosen or left out */
};

/* An IP interface; one without an address has none. */
struct sf_interface {
    char name[SF_NAME_SIZE];
    char address[SF_SUBNET_SIZE];
    char subnet[SF_SUBNET_SIZE];
    bool up;
    bool bootstrap; /* up, addressed and routable: no loopback, veth, container bridge or 169.254 */
};

/* GPUs are in PCI order, which is NVML's and CUDA's with CUDA_DEVICE_ORDER=PCI_BUS_ID. */
struct sf_facts {
    char host[SF_NAME_SIZE];
    bool gpus_known;
    bool nvlink_known;
    bool ports_known;
    bool interfaces_known;
    char nvml_error[160]; /* why NVML gave nothing on a node with NVIDIA GPUs */
    char driver[SF_NAME_SIZE];
    enum sf_gdr gdr;
    bool nvswitch;
    char domain[SF_DOMAIN_SIZE];

    int gpu_count;
    struct sf_gpu gpus[SF_MAX_GPUS];
    int port_count; /* in order of PCI address, then port number */
    struct sf_port ports[SF_MAX_PORTS];
    int interface_count; /* those fit for bootstrap first, best first */
    struct sf_interface interfaces[SF_MAX_INTERFACES];
};

/* Sets `compute`, `dead_rail` and `reason` of every port. `conf` may be NULL. */
void sf_facts_choose_ports(struct sf_facts *facts, const struct sf_conf *conf);

/* The NVLink groups as GPU masks, ordered by lowest GPU. Returns how many. */
int sf_facts_groups(const struct sf_facts *facts, uint32_t groups[SF_MAX_GPUS]);

void sf_facts_summarise(const struct sf_facts *facts, struct sf_summary *summary);

/* The object that `sfabric probe --json` prints and the cache holds; the caller puts it. */
struct json_object *sf_facts_to_json(const struct sf_facts *facts);
int sf_facts_from_json(struct sf_facts *facts, struct json_object *json, struct sf_error *error);

#endif
