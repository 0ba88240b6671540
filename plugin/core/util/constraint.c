/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/constraint.h"

#include <string.h>

#include "plugin/core/util/text.h"

#define MAX_DEPTH 8
#define MAX_LENGTH 256 /* each node is tested, under slurmctld's locks */

/* Slurm evaluates from left to right, with no precedence but that of parentheses. */
static bool evaluate(const char **cursor, const char *features, int depth)
{
    bool result = true;

    for (char operation = '&';; operation = *(*cursor)++) {
        bool value;

        if (**cursor == '(' && depth < MAX_DEPTH) {
            ++*cursor;
            value = evaluate(cursor, features, depth + 1);
            *cursor += **cursor == ')';
        } else {
            int length = (int)strcspn(*cursor, "&|,()");
            char name[MAX_LENGTH + 1];

            sf_text_copy(name, (size_t)length + 1, *cursor);
            value = sf_text_list_has(features, name);
            *cursor += length;
        }
        result = operation == '|' ? result || value : result && value;
        if (!**cursor || !strchr("&|,", **cursor))
            return result;
    }
}

bool sf_constraint_admits(const char *expression, const char *features)
{
    if (!expression || strnlen(expression, MAX_LENGTH + 1) > MAX_LENGTH ||
        strpbrk(expression, "[*! "))
        return true;

    bool result = evaluate(&expression, features, 0);

    return result || *expression;
}
