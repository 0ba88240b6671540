/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every call into NVML. It takes down the answers as they are; gpus.c says what they mean. */
#include <dlfcn.h>
#include <stdio.h>

#include "tools/sfabric/probe/hardware/nvml_abi.h"
#include "tools/sfabric/probe/hardware/sources.h"

#define LIBRARY "libnvidia-ml.so.1"

struct nvml {
#define MEMBER(name, required, ...) int (*(name))(__VA_ARGS__);
    SF_NVML_FUNCTIONS(MEMBER)
    const char *(*describe)(int status);
};

/* Whether the driver has this function and it succeeded. */
#define CALL(function, ...) (nvml->function && nvml->function(__VA_ARGS__) == SF_NVML_SUCCESS)

/* The library is never unloaded: it may leave threads behind. */
static int load(struct nvml *nvml, struct sf_error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return sf_fail(error, "%s", dlerror());

    const struct {
        const char *name;
        bool required;
        void **function;
    } functions[] = {
#define ROW(name, required, ...) {#name, required, (void **)&nvml->name},
        SF_NVML_FUNCTIONS(ROW){"nvmlErrorString", true, (void **)&nvml->describe},
    };

    for (size_t i = 0; i < SF_COUNT(functions); i++) {
        *functions[i].function = dlsym(library, functions[i].name);
        if (!*functions[i].function && functions[i].required)
            return sf_fail(error, LIBRARY " is too old: it lacks %s", functions[i].name);
    }
    return 0;
}

static bool get_field(const struct nvml *nvml, struct sf_nvml_gpu *gpu, unsigned id, unsigned link,
                      unsigned *value)
{
    struct sf_nvml_field field = {.id = id, .scope = link};

    if (!CALL(nvmlDeviceGetFieldValues, gpu, 1, &field) || field.status != SF_NVML_SUCCESS)
        return false;
    *value = field.value.small;
    return true;
}

static void add_pci(struct json_object *json, const char *key, struct sf_nvml_pci *pci)
{
    char address[SF_PCI_SIZE];

    pci->address[sizeof(pci->address) - 1] = '\0';
    if (sf_pci_normalise(address, pci->address))
        sf_json_add_string(json, key, address);
}

static void record_links(const struct nvml *nvml, struct sf_nvml_gpu *gpu, struct json_object *json)
{
    struct json_object *links = sf_json_add_array(json, "links");
    unsigned mbps = 0;

    for (unsigned number = 0, state, value; number < SF_NVML_MAX_LINKS; number++) {
        struct sf_nvml_pci remote = {0};

        if (!CALL(nvmlDeviceGetNvLinkState, gpu, number, &state))
            continue;
        /* From Hopper on an idle link may sleep, which only this field tells from a dead one. */
        if (state != SF_NVML_LINK_ACTIVE)
            get_field(nvml, gpu, SF_NVML_FIELD_LINK_STATE, number, &state);

        struct json_object *link = sf_json_append_object(links);
        bool active = state == SF_NVML_LINK_ACTIVE || state == SF_NVML_LINK_ASLEEP;

        sf_json_add_bool(link, "active", active);
        if (!active)
            continue;
        if (CALL(nvmlDeviceGetNvLinkVersion, gpu, number, &value))
            sf_json_add_int(link, "version", value);
        if (CALL(nvmlDeviceGetNvLinkRemoteDeviceType, gpu, number, &value))
            sf_json_add_int(link, "remote_type", value);
        if (CALL(nvmlDeviceGetNvLinkRemotePciInfo_v2, gpu, number, &remote))
            add_pci(link, "remote_pci", &remote);
        if (!mbps && !get_field(nvml, gpu, SF_NVML_FIELD_LINK_SPEED, number, &mbps))
            get_field(nvml, gpu, SF_NVML_FIELD_COMMON_SPEED, 0, &mbps);
    }
    sf_json_add_int(json, "nvlink_mbps", mbps);
}

static void add_fabric(struct json_object *json, const unsigned char uuid[16], int status,
                       unsigned clique, int state)
{
    struct json_object *fabric = sf_json_add_object(json, "fabric");
    char digits[33];

    for (int i = 0; i < 16; i++)
        snprintf(digits + 2 * i, 3, "%02x", uuid[i]);
    sf_json_add_int(fabric, "state", state);
    sf_json_add_int(fabric, "status", status);
    sf_json_add_string(fabric, "cluster_uuid", digits);
    sf_json_add_int(fabric, "clique", clique);
}

static void record_fabric(const struct nvml *nvml, struct sf_nvml_gpu *gpu,
                          struct json_object *json)
{
    struct sf_nvml_fabric_v2 new = {.version = SF_NVML_FABRIC_V2};
    struct sf_nvml_fabric old = {0};

    if (CALL(nvmlDeviceGetGpuFabricInfoV, gpu, &new))
        add_fabric(json, new.cluster_uuid, new.status, new.clique, new.state);
    else if (CALL(nvmlDeviceGetGpuFabricInfo, gpu, &old))
        add_fabric(json, old.cluster_uuid, old.status, old.clique, old.state);
}

static void record_mig(const struct nvml *nvml, struct sf_nvml_gpu *gpu, struct json_object *json)
{
    struct sf_nvml_gpu *device;
    unsigned mode, pending, most;
    int devices = 0;
    bool mig = CALL(nvmlDeviceGetMigMode, gpu, &mode, &pending) && mode;

    if (mig && CALL(nvmlDeviceGetMaxMigDeviceCount, gpu, &most))
        for (unsigned i = 0; i < most; i++)
            if (CALL(nvmlDeviceGetMigDeviceHandleByIndex, gpu, i, &device))
                devices++;
    sf_json_add_bool(json, "mig", mig);
    sf_json_add_int(json, "mig_devices", devices);
}

static void record_gpu(const struct nvml *nvml, unsigned index, struct json_object *gpus)
{
    struct sf_nvml_gpu *gpu;
    struct sf_nvml_pci pci = {0};
    struct sf_nvml_memory memory;
    char text[SF_NVML_TEXT_SIZE];
    unsigned minor;

    if (!CALL(nvmlDeviceGetHandleByIndex_v2, index, &gpu) ||
        !CALL(nvmlDeviceGetPciInfo_v3, gpu, &pci))
        return;

    struct json_object *json = sf_json_append_object(gpus);

    add_pci(json, "pci", &pci);
    snprintf(text, sizeof(text), "%04x:%04x", pci.id & 0xffff, pci.id >> 16);
    sf_json_add_string(json, "model", text);
    if (CALL(nvmlDeviceGetName, gpu, text, sizeof(text)))
        sf_json_add_string(json, "name", text);
    if (CALL(nvmlDeviceGetUUID, gpu, text, sizeof(text)))
        sf_json_add_string(json, "uuid", text);
    if (CALL(nvmlDeviceGetMinorNumber, gpu, &minor))
        sf_json_add_int(json, "minor", minor);
    if (CALL(nvmlDeviceGetMemoryInfo, gpu, &memory))
        sf_json_add_int(json, "memory_mib", (int64_t)(memory.total >> 20));
    record_mig(nvml, gpu, json);
    record_links(nvml, gpu, json);
    record_fabric(nvml, gpu, json);
}

static int record_gpus(const struct nvml *nvml, struct json_object *record, struct sf_error *error)
{
    unsigned count = 0;
    int status = nvml->nvmlDeviceGetCount_v2(&count);

    if (status != SF_NVML_SUCCESS)
        return sf_fail(error, "nvmlDeviceGetCount failed: %s", nvml->describe(status));

    struct json_object *gpus = sf_json_add_array(record, "gpus");

    for (unsigned i = 0; i < count; i++)
        record_gpu(nvml, i, gpus);
    return 0;
}

static int record_all(const struct nvml *nvml, struct json_object *record, struct sf_error *error)
{
    char driver[SF_NVML_TEXT_SIZE];
    int started = nvml->nvmlInit_v2();

    if (started != SF_NVML_SUCCESS)
        return sf_fail(error, "nvmlInit failed: %s", nvml->describe(started));
    if (nvml->nvmlSystemGetDriverVersion(driver, sizeof(driver)) == SF_NVML_SUCCESS)
        sf_json_add_string(record, "driver", driver);

    int status = record_gpus(nvml, record, error);

    nvml->nvmlShutdown();
    return status;
}

struct json_object *sf_nvml_record(void)
{
    struct json_object *record = sf_json_create(SF_RECORD_FORMAT);
    struct nvml nvml = {0};
    struct sf_error error;

    if (load(&nvml, &error) < 0 || record_all(&nvml, record, &error) < 0)
        sf_json_add_string(record, "error", error.text);
    return record;
}
