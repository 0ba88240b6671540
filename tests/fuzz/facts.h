/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef SF_FUZZ_FACTS_H
#define SF_FUZZ_FACTS_H

#include <stdlib.h>

#include "plugin/core/node/facts.h"
#include "plugin/core/util/json.h"

/* Whatever facts were read, their summary and their JSON must be readable in turn. */
static inline void check_facts(const struct sf_facts *facts)
{
    static struct sf_facts copy;
    static struct sf_summary summary;
    struct json_object *json = sf_facts_to_json(facts);
    struct sf_text text = {0};
    struct sf_error error;

    sf_facts_summarise(facts, &summary);
    sf_summary_format(&summary, &text);
    if (sf_summary_parse(&summary, text.data, text.length, &error) < 0 ||
        sf_facts_from_json(&copy, json, &error) < 0)
        abort();
    sf_text_free(&text);
    json_object_put(json);
}

#endif
