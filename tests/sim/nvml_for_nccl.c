/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Linked with the stand-in NVML: the further calls that real NCCL makes. */
#include <string.h>
#include <strings.h>

#include "tools/sfabric/probe/hardware/nvml_abi.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define DECLARE(name, required, ...) int name(__VA_ARGS__);
SF_NVML_FUNCTIONS(DECLARE)

int nvmlDeviceGetHandleByIndex(unsigned index, struct sf_nvml_gpu **gpu)
{
    return nvmlDeviceGetHandleByIndex_v2(index, gpu);
}

int nvmlDeviceGetHandleByPciBusId(const char *address, struct sf_nvml_gpu **gpu)
{
    struct sf_nvml_pci pci;

    /* The domain comes with four digits or with eight. */
    for (unsigned index = 0; nvmlDeviceGetHandleByIndex_v2(index, gpu) == 0; index++)
        if (nvmlDeviceGetPciInfo_v3(*gpu, &pci) == 0 &&
            strcasecmp(strchr(pci.address, ':'), strchr(address, ':')) == 0)
            return SF_NVML_SUCCESS;
    return SF_NVML_NOT_FOUND;
}

int nvmlDeviceGetIndex(struct sf_nvml_gpu *gpu, unsigned *index)
{
    struct sf_nvml_gpu *other;

    for (*index = 0; nvmlDeviceGetHandleByIndex_v2(*index, &other) == 0; ++*index)
        if (other == gpu)
            return SF_NVML_SUCCESS;
    return SF_NVML_NOT_FOUND;
}

/* Ampere, the newest that NCCL 2.14 knows in full. */
int nvmlDeviceGetCudaComputeCapability(struct sf_nvml_gpu *gpu, int *major, int *minor)
{
    (void)gpu;
    *major = 8;
    *minor = 0;
    return SF_NVML_SUCCESS;
}

int nvmlDeviceGetP2PStatus(struct sf_nvml_gpu *from, struct sf_nvml_gpu *to, int kind, int *status)
{
    (void)from;
    (void)to;
    (void)kind;
    *status = 0;
    return SF_NVML_SUCCESS;
}

int nvmlDeviceGetNvLinkCapability(struct sf_nvml_gpu *gpu, unsigned link, int kind, unsigned *has)
{
    (void)kind;
    return nvmlDeviceGetNvLinkState(gpu, link, has);
}

/* The first form of the structure starts with the address, and ends before the second's field. */
int nvmlDeviceGetNvLinkRemotePciInfo(struct sf_nvml_gpu *gpu, unsigned link,
                                     char address[static 16])
{
    struct sf_nvml_pci pci;
    int status = nvmlDeviceGetNvLinkRemotePciInfo_v2(gpu, link, &pci);

    if (status == SF_NVML_SUCCESS)
        memcpy(address, pci.address + strlen("0000"), 16);
    return status;
}
