/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The job's own NCCL and CUDA, loaded at run time. Any call may hang or crash: see worker.h. */
#ifndef SF_CMD_VERIFY_NCCL_H
#define SF_CMD_VERIFY_NCCL_H

#include "plugin/core/util/error.h"

#define SF_NCCL_ID_SIZE 128

struct sf_nccl_id {
    unsigned char bytes[SF_NCCL_ID_SIZE];
};

/* Loads `path`, or with NULL the NCCL that the job would find. Returns its file, or NULL. */
const char *sf_nccl_load(const char *path, struct sf_error *error);
/* As ncclGetVersion counts: 2708 or 22707. */
int sf_nccl_version(void);

/* Starts CUDA, with or without NCCL. Returns how many GPUs this task sees; if none, says why. */
int sf_nccl_find_gpus(struct sf_error *error);
/* A GPU's PCI address, which is the same in every task that sees it. */
int sf_nccl_gpu_address(int gpu, char *address, int size, struct sf_error *error);

int sf_nccl_make_id(struct sf_nccl_id *id, struct sf_error *error);
/* Joins a communicator of `size` ranks, with GPU list[i] as rank first_rank + i. One at a time. */
int sf_nccl_open(const struct sf_nccl_id *id, int size, int first_rank, const int *list, int count,
                 struct sf_error *error);
/* Checks a small all-reduce's sum, then gives the mean time of `repeats` large ones. */
int sf_nccl_time(int mib, int repeats, double *seconds, struct sf_error *error);
int sf_nccl_close(struct sf_error *error);

#endif
