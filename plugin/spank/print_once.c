/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/spank/print_once.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "plugin/core/check/launch.h"

#define SLOTS 2048

static _Atomic uint64_t *slots;

void sf_print_once_open(uint32_t job_id)
{
    char path[SF_LAUNCH_PATH_SIZE];
    size_t size = SLOTS * sizeof(*slots);
    void *memory = MAP_FAILED;

    sf_launch_path(path, job_id, "said");

    /* Without the record there is no epilog to rely on; then only this step's tasks share. */
    int fd = job_id ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600) : -1;

    /* Allocated now, because on a full disk the first store would raise SIGBUS. */
    if (fd >= 0 && posix_fallocate(fd, 0, (off_t)size) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (fd >= 0)
        close(fd);
    if (memory == MAP_FAILED)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    slots = memory == MAP_FAILED ? NULL : memory;
}

bool sf_print_once(uint64_t key)
{
    key += !key;
    for (size_t i = 0; slots && i < SLOTS; i++) {
        uint64_t held = 0;

        if (atomic_compare_exchange_strong(&slots[(key + i) % SLOTS], &held, key))
            return true;
        if (held == key)
            return false;
    }
    return true;
}
