/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an export asks the controller about one node or one job. */
#ifndef SF_CMD_EXPORT_CONTROLLER_H
#define SF_CMD_EXPORT_CONTROLLER_H

#include "plugin/core/util/error.h"

/* The type that the controller has for a node's GPUs. False if there is not exactly one. */
bool sf_export_gpu_type(const char *node, char type[SF_NAME_SIZE]);

/* The hostlist of a running job, which the caller frees; or NULL. */
char *sf_export_job_nodes(const char *job, struct sf_error *error);

#endif
