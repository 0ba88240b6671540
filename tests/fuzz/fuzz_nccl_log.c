/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdlib.h>

#include "plugin/core/util/hostlist.h"
#include "tools/sfabric/verify/diagnose.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sf_proof proof = {.log = sf_log_create()};

    if (!proof.log)
        return 0;
    /* Several copies make a line that is longer than the reader's buffer. */
    for (int copy = 0; copy < (size % 8 ? 1 : 16); copy++)
        sf_log_feed(proof.log, (const char *)data, size, NULL);
    sf_log_finish(proof.log, NULL);
    for (int i = 0; i < sf_log_node_count(proof.log); i++)
        if (!sf_hostlist_name_ok(sf_log_node(proof.log, i)->name))
            abort();
    sf_diagnose_log(&proof);
    sf_proof_free(&proof);
    return 0;
}
