/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/constraint.h"

#include <string.h>

#include "plugin/core/util/text.h"

#define MAX_DEPTH 8
#define MAX_LENGTH 256 /* each node is tested, under slurmctld's locks */

static bool evaluate(const char **cursor, const char *features, int depth);

/* A feature's name, or an expression in parentheses. */
static bool evaluate_operand(const char **cursor, const char *features, int depth)
{
    if (**cursor == '(' && depth < MAX_DEPTH) {
        ++*cursor;

        bool value = evaluate(cursor, features, depth + 1);

        if (**cursor == ')')
            ++*cursor;
        return value;
    }

    size_t length = strcspn(*cursor, "&|,()");
    char name[MAX_LENGTH + 1];

    sf_text_copy(name, length + 1, *cursor);
    *cursor += length;
    return sf_text_list_has(features, name);
}

/* Slurm evaluates from left to right, with no precedence but that of parentheses. */
static bool evaluate(const char **cursor, const char *features, int depth)
{
    bool result = evaluate_operand(cursor, features, depth);

    while (**cursor && strchr("&|,", **cursor)) {
        bool either = **cursor == '|';

        ++*cursor;

        bool value = evaluate_operand(cursor, features, depth);

        if (either)
            result = result || value;
        else
            result = result && value;
    }
    return result;
}

bool sf_constraint_admits(const char *expression, const char *features)
{
    if (!expression || strnlen(expression, MAX_LENGTH + 1) > MAX_LENGTH ||
        strpbrk(expression, "[*! "))
        return true;

    bool result = evaluate(&expression, features, 0);

    return result || *expression;
}
