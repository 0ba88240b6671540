/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/verify/nccl.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plugin/core/util/text.h"

#define LIBRARY "libnccl.so.2"
/* Where pip puts it, as PyTorch does. */
#define WHEEL "lib*/python3*/*-packages/nvidia/nccl/lib/" LIBRARY

#define NCCL_FLOAT 7
#define NCCL_SUM 0
#define CUDA_STREAM_NON_BLOCKING 1
#define CUDA_COPY_BY_ADDRESS 4
#define CHECK_FLOATS 1024

static struct {
    void *handle;
    int (*get_version)(int *version);
    const char *(*error_string)(int status);
    int (*get_unique_id)(struct sf_nccl_id *id);
    int (*comm_init_rank)(void **comm, int size, struct sf_nccl_id id, int rank);
    int (*comm_destroy)(void *comm);
    int (*group_start)(void);
    int (*group_end)(void);
    int (*all_reduce)(const void *in, void *out, size_t count, int type, int operation, void *comm,
                      void *stream);
} nccl;

/*
 * An NCCL that links the CUDA runtime dynamically is given that runtime. Newer ones have it built
 * in, and follow the driver's current context; the driver is the one library sure to be there.
 */
static struct {
    bool runtime;
    int (*device_count)(int *count);
    int (*pci_address)(char *address, int size, int device);
    int (*allocate)(void **memory, size_t size);
    int (*stream_create)(void **stream, unsigned flags);
    int (*stream_wait)(void *stream);
    int (*event_create)(void **event, unsigned flags);
    int (*event_record)(void *event, void *stream);
    int (*event_elapsed)(float *ms, void *start, void *stop);

    int (*set_device)(int device);
    int (*runtime_copy)(void *to, const void *from, size_t size, int kind, void *stream);
    const char *(*runtime_error)(int status);

    int (*init)(unsigned flags);
    int (*device_get)(int *device, int ordinal);
    int (*context_retain)(void **context, int device);
    int (*context_set)(void *context);
    int (*driver_copy)(void *to, const void *from, size_t size, void *stream);
    int (*driver_error)(int status, const char **text);
} cuda;

struct symbol {
    void *pointer;
    const char *names[2]; /* for CUDA: in the driver, and in the runtime */
};

static const struct symbol nccl_symbols[] = {
    {&nccl.get_version, {"ncclGetVersion"}},
    {&nccl.error_string, {"ncclGetErrorString"}},
    {&nccl.get_unique_id, {"ncclGetUniqueId"}},
    {&nccl.comm_init_rank, {"ncclCommInitRank"}},
    {&nccl.comm_destroy, {"ncclCommDestroy"}},
    {&nccl.group_start, {"ncclGroupStart"}},
    {&nccl.group_end, {"ncclGroupEnd"}},
    {&nccl.all_reduce, {"ncclAllReduce"}},
    {0},
};

static const struct symbol cuda_symbols[] = {
    {&cuda.device_count, {"cuDeviceGetCount", "cudaGetDeviceCount"}},
    {&cuda.pci_address, {"cuDeviceGetPCIBusId", "cudaDeviceGetPCIBusId"}},
    {&cuda.set_device, {NULL, "cudaSetDevice"}},
    {&cuda.runtime_error, {NULL, "cudaGetErrorString"}},
    {&cuda.init, {"cuInit"}},
    {&cuda.device_get, {"cuDeviceGet"}},
    {&cuda.context_retain, {"cuDevicePrimaryCtxRetain"}},
    {&cuda.context_set, {"cuCtxSetCurrent"}},
    {&cuda.driver_error, {"cuGetErrorString"}},
    {0},
};

static const struct symbol timing_symbols[] = {
    {&cuda.allocate, {"cuMemAlloc_v2", "cudaMalloc"}},
    {&cuda.stream_create, {"cuStreamCreate", "cudaStreamCreateWithFlags"}},
    {&cuda.stream_wait, {"cuStreamSynchronize", "cudaStreamSynchronize"}},
    {&cuda.event_create, {"cuEventCreate", "cudaEventCreateWithFlags"}},
    {&cuda.event_record, {"cuEventRecord", "cudaEventRecord"}},
    {&cuda.event_elapsed, {"cuEventElapsedTime", "cudaEventElapsedTime"}},
    {&cuda.runtime_copy, {NULL, "cudaMemcpyAsync"}},
    {&cuda.driver_copy, {"cuMemcpyAsync"}},
    {0},
};

static void *cuda_handle;

/* What a GPU keeps for all the communicators of the run. */
static struct gpu {
    void *context;
    void *comm;
    void *buffer;
    void *stream;
    void *start;
    void *stop;
} gpus[SF_MAX_GPUS];

static struct {
    int size;
    int count;
    int gpus[SF_MAX_GPUS];
} members;

static int bind_symbols(void *handle, const struct symbol *symbols, int column,
                        struct sf_error *error)
{
    for (; symbols->pointer; symbols++) {
        const char *name = symbols->names[column];
        void *address = NULL;

        if (name)
            address = dlsym(handle, name);
        if (name && !address)
            return sf_fail(error, "%s", dlerror());
        memcpy(symbols->pointer, &address, sizeof(address));
    }
    return 0;
}

static int check_cuda(int status, const char *action, struct sf_error *error)
{
    const char *text = NULL;

    if (status == 0)
        return 0;
    if (cuda.runtime)
        text = cuda.runtime_error(status);
    else
        cuda.driver_error(status, &text);
    return sf_fail(error, "CUDA cannot %s: %s (error %d)", action, text ? text : "unknown", status);
}

static int check_nccl(int status, const char *action, struct sf_error *error)
{
    if (status == 0)
        return 0;
    return sf_fail(error, "NCCL cannot %s: %s", action, nccl.error_string(status));
}

/* Returns the handle of the first file that matches, or NULL. Sets `why` if it does not load. */
static void *open_match(const char *pattern, struct sf_error *why)
{
    glob_t found;

    if (glob(pattern, 0, NULL, &found) != 0)
        return NULL;

    void *handle = dlopen(found.gl_pathv[0], RTLD_LAZY);

    if (!handle)
        sf_error_set(why, "%s", dlerror());
    globfree(&found);
    return handle;
}

/* Tries `pattern` below each of the directories in a variable. */
static void *open_below(const char *variable, const char *pattern, struct sf_error *why)
{
    const char *at = getenv(variable);

    if (!at)
        return NULL;
    for (at += strspn(at, ":"); *at; at += strspn(at, ":")) {
        int length = (int)strcspn(at, ":");
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%.*s/%s", length, at, pattern);

        void *handle = open_match(path, why);

        if (handle)
            return handle;
        at += length;
    }
    return NULL;
}

static void *search(struct sf_error *error)
{
    /* NULL stands for the loader's own places. */
    static const struct {
        const char *variable;
        const char *pattern;
    } places[] = {
        {"LD_LIBRARY_PATH", LIBRARY},  {"VIRTUAL_ENV", WHEEL},
        {"CONDA_PREFIX", WHEEL},       {"CONDA_PREFIX", "lib/" LIBRARY},
        {"NCCL_HOME", "lib/" LIBRARY}, {NULL, LIBRARY},
        {"PATH", "../" WHEEL},
    };
    struct sf_error why = {"no " LIBRARY " is in the library path or the Python environment"};

    for (size_t i = 0; i < SF_COUNT(places); i++) {
        void *handle;

        if (places[i].variable)
            handle = open_below(places[i].variable, places[i].pattern, &why);
        else
            handle = dlopen(places[i].pattern, RTLD_LAZY);
        if (handle)
            return handle;
    }
    sf_error_set(error, "%s", why.text);
    return NULL;
}

static void *open_nccl(const char *path, struct sf_error *error)
{
    if (!path)
        return search(error);

    void *handle = dlopen(path, RTLD_LAZY);

    if (!handle)
        sf_error_set(error, "%s", dlerror());
    return handle;
}

const char *sf_nccl_load(const char *path, struct sf_error *error)
{
    void *handle = open_nccl(path, error);
    Dl_info file;

    if (!handle || bind_symbols(handle, nccl_symbols, 0, error) < 0)
        return NULL;
    nccl.handle = handle;
    if (!dladdr(dlsym(handle, "ncclAllReduce"), &file))
        return LIBRARY;
    return file.dli_fname;
}

int sf_nccl_version(void)
{
    int version = 0;

    nccl.get_version(&version);
    return version;
}

int sf_nccl_find_gpus(struct sf_error *error)
{
    int count = 0;

    cuda.runtime = nccl.handle && dlsym(nccl.handle, "cudaSetDevice");
    if (cuda.runtime)
        cuda_handle = nccl.handle;
    else
        cuda_handle = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!cuda_handle) {
        sf_error_set(error, "the CUDA driver is not there (%s)", dlerror());
        return 0;
    }
    if (bind_symbols(cuda_handle, cuda_symbols, cuda.runtime, error) < 0)
        return 0;
    if (!cuda.runtime && check_cuda(cuda.init(0), "start", error) < 0)
        return 0;
    if (check_cuda(cuda.device_count(&count), "start", error) < 0)
        return 0;
    if (count > 0 && count <= SF_MAX_GPUS)
        return count;
    sf_error_set(error, "CUDA sees %d GPUs, and we need from 1 to %d", count, SF_MAX_GPUS);
    return 0;
}

static int device_of(int gpu, int *device, struct sf_error *error)
{
    *device = gpu;
    if (cuda.runtime)
        return 0;
    return check_cuda(cuda.device_get(device, gpu), "find a GPU", error);
}

int sf_nccl_gpu_address(int gpu, char *address, int size, struct sf_error *error)
{
    int device;

    if (device_of(gpu, &device, error) < 0)
        return -1;
    return check_cuda(cuda.pci_address(address, size, device), "identify a GPU", error);
}

/* Returns CUDA's status. */
static int set_current(struct gpu *gpu, int device)
{
    if (cuda.runtime)
        return cuda.set_device(device);
    if (!gpu->context) {
        int status = cuda.context_retain(&gpu->context, device);

        if (status != 0)
            return status;
    }
    return cuda.context_set(gpu->context);
}

/* Makes a member's GPU the current one. */
static struct gpu *use(int member, struct sf_error *error)
{
    struct gpu *gpu = &gpus[members.gpus[member]];
    int device;

    if (device_of(members.gpus[member], &device, error) < 0)
        return NULL;
    if (check_cuda(set_current(gpu, device), "use a GPU", error) < 0)
        return NULL;
    return gpu;
}

int sf_nccl_make_id(struct sf_nccl_id *id, struct sf_error *error)
{
    return check_nccl(nccl.get_unique_id(id), "start its bootstrap", error);
}

int sf_nccl_open(const struct sf_nccl_id *id, int size, int first_rank, const int *list, int count,
                 struct sf_error *error)
{
    static const char action[] = "set up the communicator";

    members.size = size;
    members.count = count;
    memcpy(members.gpus, list, count * sizeof(*list));
    if (check_nccl(nccl.group_start(), action, error) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        struct gpu *gpu = use(i, error);

        if (!gpu || check_nccl(nccl.comm_init_rank(&gpu->comm, size, *id, first_rank + i), action,
                               error) < 0)
            return -1;
    }
    return check_nccl(nccl.group_end(), action, error);
}

int sf_nccl_close(struct sf_error *error)
{
    for (int i = 0; i < members.count; i++) {
        struct gpu *gpu = use(i, error);

        if (!gpu || check_nccl(nccl.comm_destroy(gpu->comm), "end the communicator", error) < 0)
            return -1;
    }
    members.count = 0;
    return 0;
}

static int prepare(struct gpu *gpu, size_t size, struct sf_error *error)
{
    if (gpu->buffer)
        return 0;
    if (check_cuda(cuda.allocate(&gpu->buffer, size), "allocate the buffer (see --size)", error) <
        0)
        return -1;
    int status = cuda.stream_create(&gpu->stream, CUDA_STREAM_NON_BLOCKING);

    if (status == 0)
        status = cuda.event_create(&gpu->start, 0);
    if (status == 0)
        status = cuda.event_create(&gpu->stop, 0);
    return check_cuda(status, "make a stream", error);
}

static int copy(const struct gpu *gpu, void *to, const void *from, struct sf_error *error)
{
    size_t size = CHECK_FLOATS * sizeof(float);
    int status;

    if (cuda.runtime)
        status = cuda.runtime_copy(to, from, size, CUDA_COPY_BY_ADDRESS, gpu->stream);
    else
        status = cuda.driver_copy(to, from, size, gpu->stream);
    if (status == 0)
        status = cuda.stream_wait(gpu->stream);
    return check_cuda(status, "copy memory", error);
}

static int start_all_reduce(size_t floats, struct sf_error *error)
{
    static const char action[] = "run the all-reduce";

    if (check_nccl(nccl.group_start(), action, error) < 0)
        return -1;
    for (int i = 0; i < members.count; i++) {
        const struct gpu *gpu = &gpus[members.gpus[i]];
        int status = nccl.all_reduce(gpu->buffer, gpu->buffer, floats, NCCL_FLOAT, NCCL_SUM,
                                     gpu->comm, gpu->stream);

        if (check_nccl(status, action, error) < 0)
            return -1;
    }
    return check_nccl(nccl.group_end(), action, error);
}

/* Also brings the ranks into step, so that one that starts late is not taken for a slow link. */
static int check_sum(size_t buffer_size, struct sf_error *error)
{
    float values[CHECK_FLOATS];

    for (int i = 0; i < CHECK_FLOATS; i++)
        values[i] = 1;
    for (int i = 0; i < members.count; i++) {
        struct gpu *gpu = use(i, error);

        if (!gpu || prepare(gpu, buffer_size, error) < 0 ||
            copy(gpu, gpu->buffer, values, error) < 0)
            return -1;
    }
    if (start_all_reduce(CHECK_FLOATS, error) < 0)
        return -1;
    for (int i = 0; i < members.count; i++) {
        struct gpu *gpu = use(i, error);

        if (!gpu || copy(gpu, values, gpu->buffer, error) < 0)
            return -1;
        for (int k = 0; k < CHECK_FLOATS; k++)
            if (values[k] != (float)members.size)
                return sf_fail(error, "the all-reduce corrupts data: a sum is %g instead of %d",
                               values[k], members.size);
    }
    return 0;
}

static int record(bool stop, struct sf_error *error)
{
    for (int i = 0; i < members.count; i++) {
        struct gpu *gpu = use(i, error);

        if (!gpu || check_cuda(cuda.event_record(stop ? gpu->stop : gpu->start, gpu->stream),
                               "read its clock", error) < 0)
            return -1;
    }
    return 0;
}

int sf_nccl_time(int mib, int repeats, double *seconds, struct sf_error *error)
{
    size_t size = (size_t)mib << 20;

    if (bind_symbols(cuda_handle, timing_symbols, cuda.runtime, error) < 0 ||
        check_sum(size, error) < 0 || record(false, error) < 0)
        return -1;
    for (int i = 0; i < repeats; i++)
        if (start_all_reduce(size / sizeof(float), error) < 0)
            return -1;
    if (record(true, error) < 0)
        return -1;
    *seconds = 0;
    for (int i = 0; i < members.count; i++) {
        struct gpu *gpu = use(i, error);
        float ms = 0;

        if (!gpu || check_cuda(cuda.stream_wait(gpu->stream), "finish the all-reduce", error) < 0 ||
            check_cuda(cuda.event_elapsed(&ms, gpu->start, gpu->stop), "read its clock", error) < 0)
            return -1;
        *seconds = MAX(*seconds, ms / 1000.0 / repeats);
    }
    return 0;
}
