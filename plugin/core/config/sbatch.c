/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/config/sbatch.h"

#include <ctype.h>
#include <string.h>

#define DIRECTIVE "#SBATCH"
#define OPTION "--fabric"

/* The part of one line that is still to be read. */
struct cursor {
    const char *at;
    const char *end;
    char quote;
};

/* The next character of this word, or 0 at its end. Quotes and backslashes work as in sbatch. */
static char next_character(struct cursor *cursor)
{
    while (cursor->at < cursor->end) {
        char character = *cursor->at;

        if (!cursor->quote && (isspace((unsigned char)character) || character == '#'))
            return 0;
        cursor->at++;
        if (character == '\\' && cursor->at == cursor->end)
            return 0;
        if (character == '\\')
            return *cursor->at++;
        if (character == cursor->quote)
            cursor->quote = 0;
        else if (!cursor->quote && (character == '"' || character == '\''))
            cursor->quote = character;
        else
            return character;
    }
    return 0;
}

/* Moves to the start of the next word. False at the end of the line or at a comment. */
static bool find_word(struct cursor *cursor)
{
    while (cursor->at < cursor->end && isspace((unsigned char)*cursor->at))
        cursor->at++;
    return cursor->at < cursor->end && *cursor->at != '#';
}

static void skip_word(struct cursor *cursor)
{
    while (next_character(cursor))
        continue;
}

/* Moves past `text` if the word goes on with it. */
static bool take(struct cursor *cursor, const char *text)
{
    struct cursor ahead = *cursor;

    for (; *text; text++)
        if (next_character(&ahead) != *text)
            return false;
    *cursor = ahead;
    return true;
}

/* Moves to the start of the value if this word is our option and has one. */
static bool take_option(struct cursor *cursor)
{
    if (!take(cursor, OPTION))
        return false;

    char next = next_character(cursor);

    return next == '=' || (!next && find_word(cursor));
}

/* Sets `value` to the start of the last value on the line, if it has any. */
static void read_line(struct cursor line, struct cursor *value)
{
    for (; find_word(&line); skip_word(&line))
        if (take_option(&line))
            *value = line;
}

static bool starts_component(struct cursor line)
{
    return find_word(&line) && (take(&line, "hetjob") || take(&line, "packjob"));
}

bool sf_sbatch_find_request(const char *script, struct sf_text *value)
{
    struct cursor found = {0};

    if (!script)
        return false;
    for (const char *start = script; *start;) {
        struct cursor line = {.at = start, .end = start + strcspn(start, "\n")};
        const char *first = start + strspn(start, " \t\r");

        if (first < line.end && *first != '#')
            break;
        if (strncmp(start, DIRECTIVE, strlen(DIRECTIVE)) == 0) {
            line.at += strlen(DIRECTIVE);
            if (starts_component(line))
                break;
            read_line(line, &found);
        }
        if (!*line.end)
            break;
        start = line.end + 1;
    }
    if (!found.at)
        return false;
    for (char character; (character = next_character(&found));)
        sf_text_append(value, &character, 1);
    return true;
}
