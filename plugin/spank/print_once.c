/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/spank/print_once.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "plugin/core/check/launch.h"

#define SLOTS 2048
#define TABLE_SIZE (SLOTS * sizeof(uint64_t))

static _Atomic uint64_t *slots;

/* Returns MAP_FAILED on failure. */
static void *map_job_file(uint32_t job_id)
{
    char path[SF_LAUNCH_PATH_SIZE];
    void *memory = MAP_FAILED;

    sf_launch_path(path, job_id, SF_PRINT_ONCE_ENDING);

    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0)
        return MAP_FAILED;
    /* Allocated now, because on a full disk the first store would raise SIGBUS. */
    if (posix_fallocate(fd, 0, TABLE_SIZE) == 0)
        memory = mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return memory;
}

void sf_print_once_open(uint32_t job_id)
{
    void *memory = MAP_FAILED;

    if (job_id)
        memory = map_job_file(job_id);
    if (memory == MAP_FAILED)
        memory = mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED)
        slots = memory;
}

bool sf_print_once(uint64_t key)
{
    if (!slots)
        return true;
    if (!key)
        key = 1; /* 0 marks an empty slot */
    for (size_t i = 0; i < SLOTS; i++) {
        uint64_t held = 0;

        if (atomic_compare_exchange_strong(&slots[(key + i) % SLOTS], &held, key))
            return true;
        if (held == key)
            return false;
    }
    return true;
}
