/* SPDX-License-Identifier: GPL-2.0-or-later */
/* fabric.conf, and the cluster that its declarations make. */
#include "plugin/core/cluster/cluster.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct sf_cluster_source sources[] = {{"a1"}, {"a2"}, {NULL}, {"b1"}};
    struct sf_error error;
    struct sf_conf *conf = sf_conf_parse((const char *)data, size, "fabric.conf", &error);

    if (conf)
        sf_cluster_destroy(sf_cluster_create(sources, SF_COUNT(sources), NULL, conf, &error));
    sf_conf_destroy(conf);
    return 0;
}
