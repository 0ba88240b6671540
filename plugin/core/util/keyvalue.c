/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/keyvalue.h"

#include <ctype.h>
#include <string.h>

#include "plugin/core/util/text.h"

#define BLANKS " \t"
#define WHITE_SPACE " \t\n\v\f\r"

static char *skip_blanks(char *text, enum sf_keyvalue_syntax syntax)
{
    if (syntax == SF_KEYVALUE_FABRIC_CONF)
        return text + strspn(text, WHITE_SPACE);
    return text + strspn(text, BLANKS);
}

/* Ends a string at `end`, and returns what follows it on the line. */
static char *cut_at(char *end)
{
    if (!*end)
        return end;
    *end = '\0';
    return end + 1;
}

/* Each of the cut_ functions below takes what follows the '=' at `*cursor`. */
static enum sf_keyvalue_token cut_slurm_value(char **cursor, struct sf_keyvalue *pair)
{
    char *value = skip_blanks(*cursor, SF_KEYVALUE_SLURM);
    const char *enders = BLANKS;

    if (*value == '"') {
        enders = "\"";
        value++;
    }
    pair->value = value;
    *cursor = cut_at(value + strcspn(value, enders));
    return SF_KEYVALUE_PAIR;
}

static enum sf_keyvalue_token cut_fabric_conf_value(char **cursor, struct sf_keyvalue *pair)
{
    char *value = skip_blanks(*cursor, SF_KEYVALUE_FABRIC_CONF);
    char *from = value;
    char *to = value;
    char quote = '\0';

    for (; *from; from++) {
        if (!quote && (isspace((unsigned char)*from) || *from == '#'))
            break;
        if (*from == quote) {
            quote = '\0';
        } else if (!quote && (*from == '"' || *from == '\'')) {
            quote = *from;
        } else {
            if (from[0] == '\\' && from[1] == '#')
                from++;
            *to++ = *from;
        }
    }
    if (*from == '#')
        *from = '\0';
    *cursor = cut_at(from);
    *to = '\0';
    if (quote)
        return SF_KEYVALUE_OPEN_QUOTE;
    pair->value = value;
    return SF_KEYVALUE_PAIR;
}

static enum sf_keyvalue_token cut_value_at_next_key(char **cursor, struct sf_keyvalue *pair)
{
    char *value = *cursor;
    char *next_key = strchr(value, '=');

    *cursor = value + strlen(value);
    if (next_key) {
        while (next_key > value && isblank((unsigned char)next_key[-1]))
            next_key--;
        while (next_key > value && !isblank((unsigned char)next_key[-1]))
            next_key--;
        if (next_key == value)
            return SF_KEYVALUE_NO_VALUE;
        *cursor = cut_at(next_key - 1);
    }
    for (char *at = value; *at; at++)
        if (*at == '"')
            *at = ' ';
    pair->value = sf_text_trim(value);
    return SF_KEYVALUE_PAIR;
}

enum sf_keyvalue_token sf_keyvalue_next(char **cursor, enum sf_keyvalue_syntax syntax,
                                        struct sf_keyvalue *pair)
{
    char *key = skip_blanks(*cursor, syntax);

    *pair = (struct sf_keyvalue){.key = key};
    if (!*key || (syntax == SF_KEYVALUE_FABRIC_CONF && *key == '#'))
        return SF_KEYVALUE_END;

    char *key_end = key + strcspn(key, "=" BLANKS);

    *cursor = skip_blanks(key_end, syntax);
    if (**cursor != '=')
        return SF_KEYVALUE_WORD;
    ++*cursor;
    *key_end = '\0';
    if (syntax == SF_KEYVALUE_SLURM)
        return cut_slurm_value(cursor, pair);
    if (syntax == SF_KEYVALUE_FABRIC_CONF)
        return cut_fabric_conf_value(cursor, pair);
    return cut_value_at_next_key(cursor, pair);
}
