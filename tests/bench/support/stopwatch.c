/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A SPANK plugin that times those between its two builds. Listed first, it notes the time of each
 * hook; listed last, it appends "HOOK NANOSECONDS" to the file that its argument names.
 */
#include <fcntl.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef START
SPANK_PLUGIN(start, 1)
#else
SPANK_PLUGIN(stop, 1)
#endif

static int lap(const char *hook, int argc, char **argv)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);

    long long nanoseconds = now.tv_sec * 1000000000LL + now.tv_nsec;
    const char *started = getenv("STOPWATCH");
    char text[32];

    if (argc == 0) {
        snprintf(text, sizeof(text), "%lld", nanoseconds);
        setenv("STOPWATCH", text, 1);
    } else if (started && spank_context() != S_CTX_LOCAL && spank_context() != S_CTX_ALLOCATOR) {
        int fd = open(argv[0], O_WRONLY | O_APPEND);

        dprintf(fd, "%s %lld\n", hook, nanoseconds - strtoll(started, NULL, 10));
        close(fd);
    }
    return 0;
}

#define HOOK(name)                                               \
    int slurm_spank_##name(spank_t spank, int argc, char **argv) \
    {                                                            \
        (void)spank;                                             \
        return lap(#name, argc, argv);                           \
    }

HOOK(job_prolog)
HOOK(init_post_opt)
HOOK(task_init)
