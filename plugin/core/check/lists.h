/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The job's own lists of adapters and interfaces, against those that the node has. */
#ifndef SF_CHECK_LISTS_H
#define SF_CHECK_LISTS_H

#include "plugin/core/check/check.h"

void sf_check_nccl_hca(const struct sf_check *check, const struct sf_setting *setting);
void sf_check_nccl_ifname(const struct sf_check *check, const struct sf_setting *setting);
/* For the libraries whose lists take whole names, and no '='. */
void sf_check_plain_list(const struct sf_check *check, const struct sf_setting *setting);

#endif
