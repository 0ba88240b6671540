/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splits shell text into commands and words, and expands what can be known without running it. */
#ifndef SF_CMD_CHECK_SHELL_H
#define SF_CMD_CHECK_SHELL_H

#include "plugin/core/env/settings.h"
#include "plugin/core/util/text.h"

struct sf_word {
    struct sf_text text; /* without quotes; an expansion that is not known stays as written */
    int line;
    bool unknown;
    bool per_rank; /* it draws on a variable that differs between the tasks of a node */
};

enum sf_token {
    SF_TOKEN_END,
    SF_TOKEN_WORD,
    SF_TOKEN_BREAK,    /* the end of a command */
    SF_TOKEN_COMMENT,  /* in the word, with its '#' */
    SF_TOKEN_DOCUMENT, /* the body of a here-document, in the word */
    SF_TOKEN_UNCLOSED, /* a quote that opens on the word's line */
};

struct sf_shell {
    const char *at;
    int line;
    const struct sf_settings *variables;
    char delimiter[SF_NAME_SIZE]; /* of a here-document that starts on the next line */
    bool line_ended;
};

/* Empties `word`, which starts as {0}, and reads the next token into it. */
enum sf_token sf_shell_next(struct sf_shell *shell, struct sf_word *word);

/* How much of `text` is a variable's name. */
size_t sf_shell_name_length(const char *text);

#endif
