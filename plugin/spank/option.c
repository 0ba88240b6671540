/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --fabric=, which the clients check so that a slip is refused before anything is queued. */
#include <string.h>

#include "plugin/spank/spank.h"

static char given[SF_REQUEST_MAX + 2]; /* one more than fits, so that too long stays too long */
static bool was_given;

static int take_option(int value, const char *argument, int remote)
{
    struct sf_request request;
    struct sf_error error;

    (void)value;
    was_given = true;
    SF_COPY(given, argument ? argument : "");
    /* A failure in slurmstepd would drain the node; the tasks judge the value there. */
    if (remote || sf_request_parse(&request, given, &error) == 0)
        return 0;
    for (char *rest = error.text, *line; (line = strsep(&rest, "\n"));)
        slurm_error("fabric: %s", line);
    return -1;
}

int sf_spank_register(spank_t spank)
{
    static struct spank_option option = {
        .name = "fabric",
        .arginfo = "KIND[,OPTION...]",
        .usage = "run on these fast paths: ib, roce, rdma, nvlink, ib-nvlink, roce-nvlink, "
                 "rdma-nvlink, auto or none; see slurm-fabric(7)",
        .has_arg = 1,
        .cb = take_option,
    };

    if (spank_option_register(spank, &option) != ESPANK_SUCCESS)
        slurm_error("fabric: cannot register --fabric; is the plugin listed twice?");
    return 0;
}

const char *sf_spank_option(void)
{
    return was_given ? given : NULL;
}
