/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A stand-in for the CUDA runtime and driver: enough for real NCCL to set up a communicator, and
 * for `sfabric verify`. The GPUs are the stand-in NVML's, less those that CUDA_VISIBLE_DEVICES
 * hides. GPU memory is host memory, and no kernel ever runs.
 */
#include <json-c/json.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>

#include "plugin/core/util/base.h"
#include "tests/sim/cuda_stand_in.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    NOT_SUPPORTED = 801,
};

#define ATTRIBUTE_MAJOR 75
#define FUNCTION_ATTRIBUTES_SIZE 56
#define IPC_HANDLE_SIZE 64
#define IPC_MEMORY_SIZE (64 << 20)

static char addresses[SF_MAX_GPUS][32];
static int gpu_count;
static _Thread_local int current;

__attribute__((constructor)) static void find_gpus(void)
{
    const char *path = getenv("NVML_STAND_IN_DATA");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    struct json_object *data = json_object_from_file(path ? path : "/sys/kernel/nvml.json");
    struct json_object *gpus = json_object_object_get(data, "gpus");
    char list[256];

    snprintf(list, sizeof(list), ",%s,", visible ? visible : "");
    for (size_t i = 0; gpus && i < json_object_array_length(gpus) && i < SF_MAX_GPUS; i++) {
        struct json_object *pci = json_object_object_get(json_object_array_get_idx(gpus, i), "pci");
        char item[32];

        snprintf(item, sizeof(item), ",%zu,", i);
        if (!visible || strstr(list, item))
            snprintf(addresses[gpu_count++], sizeof(addresses[0]), "%s",
                     json_object_get_string(pci));
    }
    json_object_put(data);
}

const char *cudaGetErrorString(int status)
{
    return status == NO_DEVICE       ? "no CUDA-capable device is detected"
           : status == OUT_OF_MEMORY ? "out of memory"
                                     : "not supported by the stand-in";
}

int cudaGetDeviceCount(int *count)
{
    *count = gpu_count;
    return gpu_count ? 0 : NO_DEVICE;
}

int cudaSetDevice(int device)
{
    if (device < 0 || device >= gpu_count)
        return INVALID_DEVICE;
    current = device;
    return 0;
}

int cudaGetDevice(int *device)
{
    *device = current;
    return 0;
}

int cudaDeviceGetPCIBusId(char *address, int size, int device)
{
    if (device < 0 || device >= gpu_count)
        return INVALID_DEVICE;
    snprintf(address, size, "%s", addresses[device]);
    return 0;
}

int cudaDeviceGetByPCIBusId(int *device, const char *address)
{
    for (*device = 0; *device < gpu_count; ++*device)
        if (strcasecmp(addresses[*device], address) == 0)
            return 0;
    return INVALID_DEVICE;
}

int cudaDeviceGetAttribute(int *value, int attribute)
{
    *value = attribute == ATTRIBUTE_MAJOR ? 8 : 0;
    return 0;
}

int cudaDeviceCanAccessPeer(int *can)
{
    *can = 1;
    return 0;
}

int cudaFuncGetAttributes(void *attributes)
{
    memset(attributes, 0, FUNCTION_ATTRIBUTES_SIZE);
    return 0;
}

/* Pages that nobody touches cost nothing, so a buffer of gigabytes is free. Never unmapped. */
int cudaMalloc(void **memory, size_t size)
{
    *memory = mmap(NULL, size ? size : 1, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *memory == MAP_FAILED ? OUT_OF_MEMORY : 0;
}

int cudaHostGetDevicePointer(void **device, void *host)
{
    *device = host;
    return 0;
}

int cudaMemcpy(void *to, const void *from, size_t size)
{
    memmove(to, from, size);
    return 0;
}

int cudaIpcGetMemHandle(void *handle)
{
    memset(handle, 0, IPC_HANDLE_SIZE);
    return 0;
}

/* Not the other process's memory, but nothing passes through it while a communicator is set up. */
int cudaIpcOpenMemHandle(void **memory)
{
    return cudaMalloc(memory, IPC_MEMORY_SIZE);
}

int cudaEventCreate(struct stand_in_clock **clock)
{
    *clock = calloc(1, sizeof(**clock));
    return *clock ? 0 : OUT_OF_MEMORY;
}

int cudaEventRecord(struct stand_in_clock *event, const struct stand_in_clock *stream)
{
    event->ms = stream ? stream->ms : 0;
    return 0;
}

int cudaEventElapsedTime(float *ms, const struct stand_in_clock *start,
                         const struct stand_in_clock *stop)
{
    *ms = (float)(stop->ms - start->ms);
    return 0;
}

void **__cudaRegisterFatBinary(void)
{
    static void *handle;

    return &handle;
}

int cuInit(void)
{
    return gpu_count ? 0 : NO_DEVICE;
}

/* Old enough that NCCL asks the driver for nothing more. */
int cuDriverGetVersion(int *version)
{
    *version = 11020;
    return 0;
}

int cuGetErrorString(int status, const char **text)
{
    *text = cudaGetErrorString(status);
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return ordinal >= 0 && ordinal < gpu_count ? 0 : INVALID_DEVICE;
}

int cuDevicePrimaryCtxRetain(char **context, int device)
{
    *context = addresses[device];
    return 0;
}

int cuCtxSetCurrent(const char *context)
{
    return context ? cudaDeviceGetByPCIBusId(&current, context) : INVALID_VALUE;
}

/* A callee may ignore its last arguments, so one function serves every call that starts alike. */
#define SAME_AS(function, name) extern __typeof__(function)(name) __attribute__((alias(#function)))

SAME_AS(cudaMalloc, cudaHostAlloc);
SAME_AS(cudaMemcpy, cudaMemcpyAsync);
SAME_AS(cudaEventCreate, cudaEventCreateWithFlags);
SAME_AS(cudaEventCreate, cudaStreamCreateWithFlags);
SAME_AS(cudaGetDeviceCount, cuDeviceGetCount);
SAME_AS(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId);
SAME_AS(cudaMalloc, cuMemAlloc_v2);
SAME_AS(cudaMemcpy, cuMemcpyAsync);
SAME_AS(cudaEventCreate, cuEventCreate);
SAME_AS(cudaEventCreate, cuStreamCreate);
SAME_AS(cudaEventRecord, cuEventRecord);
SAME_AS(cudaEventElapsedTime, cuEventElapsedTime);

static int succeed(void)
{
    return 0;
}

SAME_AS(succeed, __cudaRegisterFatBinaryEnd);
SAME_AS(succeed, __cudaRegisterFunction);
SAME_AS(succeed, __cudaRegisterVar);
SAME_AS(succeed, __cudaUnregisterFatBinary);
SAME_AS(succeed, cuStreamSynchronize);
SAME_AS(succeed, cudaDeviceEnablePeerAccess);
SAME_AS(succeed, cudaDeviceSetLimit);
SAME_AS(succeed, cudaEventDestroy);
SAME_AS(succeed, cudaEventQuery);
SAME_AS(succeed, cudaFree);
SAME_AS(succeed, cudaFreeHost);
SAME_AS(succeed, cudaFuncSetAttribute);
SAME_AS(succeed, cudaGetLastError);
SAME_AS(succeed, cudaHostRegister);
SAME_AS(succeed, cudaHostUnregister);
SAME_AS(succeed, cudaIpcCloseMemHandle);
SAME_AS(succeed, cudaMemsetAsync); /* NCCL only clears new memory, which is clear already */
SAME_AS(succeed, cudaStreamDestroy);
SAME_AS(succeed, cudaStreamSynchronize);
SAME_AS(succeed, cudaStreamWaitEvent);
SAME_AS(succeed, cudaThreadExchangeStreamCaptureMode);

static int refuse(void)
{
    return NOT_SUPPORTED;
}

SAME_AS(refuse, __cudaPopCallConfiguration);
SAME_AS(refuse, cudaGetDeviceProperties);
SAME_AS(refuse, cudaLaunchHostFunc);
SAME_AS(refuse, cudaLaunchKernel);
SAME_AS(refuse, cudaPointerGetAttributes);
