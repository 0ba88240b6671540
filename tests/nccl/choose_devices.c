/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Has an unmodified NCCL choose its bootstrap interface and RDMA devices, and log them.
 *
 * From 2.15 no public call gets that far without a real CUDA driver, so this calls the first
 * function of NCCL's internal table ncclNetIb. The caller finds the addresses with nm.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CONTEXT_SINCE 22800 /* the release from which init takes a context */

struct network {
    const char *name;
    union {
        int (*plain)(void *logger, void *profiler);
        int (*with_context)(void **context, uint64_t id, void *config, void *logger,
                            void *profiler);
    } init;
};

int main(int argc, char **argv)
{
    int (*get_version)(int *);
    int (*get_unique_id)(char *);
    char id[128];
    int config[16] = {-1};
    void *context = NULL;
    Dl_info file;
    int version;
    void *nccl;

    if (argc != 4) {
        fprintf(stderr,
                "usage: choose_devices LIBNCCL ADDRESS-OF-ncclNetIb ADDRESS-OF-ncclDebugLog\n");
        return 2;
    }
    if (!(nccl = dlopen(argv[1], RTLD_LAZY)) || !dladdr(dlsym(nccl, "ncclGetVersion"), &file)) {
        fprintf(stderr, "choose_devices: %s\n", dlerror());
        return 2;
    }
    const struct network *ib = (void *)((char *)file.dli_fbase + strtoull(argv[2], NULL, 16));
    void *logger = (char *)file.dli_fbase + strtoull(argv[3], NULL, 16);

    *(void **)&get_version = dlsym(nccl, "ncclGetVersion");
    *(void **)&get_unique_id = dlsym(nccl, "ncclGetUniqueId");
    get_version(&version);
    int status = get_unique_id(id);

    if (status == 0)
        status = version < CONTEXT_SINCE ? ib->init.plain(logger, NULL)
                                         : ib->init.with_context(&context, 1, config, logger, NULL);
    /* NCCL's threads are still running, so its destructors must not. */
    fflush(stdout);
    _exit(status != 0);
}
