/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/shell.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define BLANKS " \t\r"
#define ENDS_WORD BLANKS "\n;&|()<>"
#define WORD_LIMIT (64 << 10) /* a variable that doubles itself would grow without bound */

size_t sf_shell_name_length(const char *text)
{
    size_t length = 0;

    while (text[length] == '_' || isalpha((unsigned char)text[length]) ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

static void advance(struct sf_shell *shell, size_t length)
{
    for (size_t i = 0; i < length && *shell->at; i++) {
        if (*shell->at == '\n')
            shell->line++;
        shell->at++;
    }
}

static void take(struct sf_shell *shell, struct sf_word *word, size_t length)
{
    length = strnlen(shell->at, length);
    sf_text_append(&word->text, shell->at, length);
    advance(shell, length);
}

/* Notes whether the variable depends on the rank. NULL if the script has not set it. */
static const struct sf_setting *look_up(const struct sf_shell *shell, struct sf_word *word,
                                        const char *text, size_t length)
{
    static const char ranks[] = "SLURM_LOCALID,SLURM_PROCID,LOCAL_RANK,RANK,PMI_RANK,PMIX_RANK,"
                                "OMPI_COMM_WORLD_LOCAL_RANK,OMPI_COMM_WORLD_RANK,MPI_LOCALRANKID,"
                                "MV2_COMM_WORLD_LOCAL_RANK";
    char name[SF_NAME_SIZE];

    snprintf(name, sizeof(name), "%.*s", (int)length, text);

    const struct sf_setting *variable = sf_settings_find(shell->variables, name);

    if (sf_text_list_has(ranks, name) || (variable && variable->per_rank)) {
        word->per_rank = true;
        return NULL;
    }
    /* The job will have its own. */
    if (strncmp(name, "SLURM", 5) == 0 || strcmp(name, "HOSTNAME") == 0)
        return NULL;
    return variable;
}

/* The length of text up to the `close` that ends it, or of all of it if there is none. */
static size_t length_to_close(const char *text, char open, char close)
{
    const char *at = text;
    int depth = 1;

    for (; *at && depth; at++) {
        const char *closing_quote = NULL;

        if (open == '(' && (*at == '\'' || *at == '"'))
            closing_quote = strchr(at + 1, *at);
        if (*at == '\\' && at[1])
            at++;
        else if (closing_quote)
            at = closing_quote;
        else if (*at == close)
            depth--;
        else if (*at == open)
            depth++;
    }
    return (size_t)(at - text);
}

/* The length of the `...`, $(...), ${...} or $NAME at `text`. */
static size_t expansion_length(const char *text)
{
    if (*text == '`')
        return 1 + length_to_close(text + 1, '`', '`');
    if (text[1] == '(')
        return 2 + length_to_close(text + 2, '(', ')');
    if (text[1] == '{')
        return 2 + length_to_close(text + 2, '{', '}');
    return 1 + sf_shell_name_length(text + 1);
}

/* Appends the default in ${NAME:-default}, without quotes. False if it has expansions itself. */
static bool append_default(struct sf_word *word, const char *text, const char *end)
{
    if (text + strcspn(text, "$`}") != end)
        return false;
    for (; text < end; text++)
        if (*text != '"' && *text != '\'')
            sf_text_append(&word->text, text, 1);
    return true;
}

/* For $NAME, ${NAME} and ${NAME:-literal}. False if the value is not known. */
static bool expand_simple(const struct sf_shell *shell, struct sf_word *word, size_t length)
{
    const char *name = shell->at + 1;
    const char *end = shell->at + length;
    const char *fallback = NULL;

    if (*shell->at != '$')
        return false;
    if (*name == '{') {
        name++;
        end--;
    }

    size_t name_length = sf_shell_name_length(name);
    const char *rest = name + name_length;

    if (!name_length)
        return false;

    const struct sf_setting *variable = look_up(shell, word, name, name_length);

    if (word->per_rank || (variable && !variable->value))
        return false;
    if (rest != end) {
        rest += strspn(rest, ":");
        if (rest >= end || (*rest != '-' && *rest != '='))
            return false;
        fallback = rest + 1;
    }
    if (variable && (*variable->value || !fallback)) {
        if (word->text.length + strlen(variable->value) > WORD_LIMIT)
            return false;
        sf_text_puts(&word->text, variable->value);
        return true;
    }
    if (!fallback || strncmp(name, "SLURM", 5) == 0)
        return false;
    return append_default(word, fallback, end);
}

static void expand(struct sf_shell *shell, struct sf_word *word)
{
    const char *text = shell->at;
    size_t length = expansion_length(text);

    if (expand_simple(shell, word, length)) {
        advance(shell, length);
        return;
    }
    /* Arithmetic names its variables without a $. */
    for (size_t i = 1; i < length;) {
        size_t name_length = sf_shell_name_length(text + i);

        if (name_length)
            look_up(shell, word, text + i, name_length);
        i += MAX(name_length, 1);
    }
    word->unknown = true;
    take(shell, word, length);
}

/* Passes over a backslash at the end of a line. False if there is none. */
static bool skip_continuation(struct sf_shell *shell)
{
    if (strncmp(shell->at, "\\\n", 2) == 0)
        advance(shell, 2);
    else if (strncmp(shell->at, "\\\r\n", 3) == 0)
        advance(shell, 3);
    else
        return false;
    return true;
}

static enum sf_token read_word(struct sf_shell *shell, struct sf_word *word)
{
    char quote = '\0';
    int quote_line = 0;

    while (*shell->at) {
        char next = *shell->at;

        if (!quote && strchr(ENDS_WORD, next))
            break;
        if (next == quote) {
            quote = '\0';
            advance(shell, 1);
        } else if (quote == '\'') {
            take(shell, word, 1);
        } else if (!quote && (next == '"' || next == '\'')) {
            quote = next;
            quote_line = shell->line;
            advance(shell, 1);
        } else if (next == '$' || next == '`') {
            expand(shell, word);
        } else if (!skip_continuation(shell)) {
            /* Between double quotes a backslash escapes only these. */
            if (next == '\\' && (!quote || strchr("$`\"\\", shell->at[1])))
                advance(shell, 1);
            take(shell, word, 1);
        }
    }
    /* NAME=( starts an array. */
    if (*shell->at == '(')
        word->unknown = true;
    if (!quote)
        return SF_TOKEN_WORD;
    word->line = quote_line;
    return SF_TOKEN_UNCLOSED;
}

static void read_document(struct sf_shell *shell, struct sf_word *word)
{
    size_t wanted = strlen(shell->delimiter);

    while (*shell->at) {
        const char *start = shell->at + strspn(shell->at, BLANKS);
        size_t length = strcspn(shell->at, "\n") + 1;

        if (strncmp(start, shell->delimiter, wanted) == 0 && strchr("\r\n", start[wanted])) {
            advance(shell, length);
            break;
        }
        take(shell, word, length);
    }
    *shell->delimiter = '\0';
}

/* A redirection is no part of the command's words. */
static void skip_redirection(struct sf_shell *shell)
{
    bool document = strspn(shell->at, "<") == 2;
    struct sf_word target = {0};

    advance(shell, strspn(shell->at, "<>&-"));
    advance(shell, strspn(shell->at, BLANKS));
    read_word(shell, &target);
    /* (( 1 << 2 )) is a shift. */
    if (document && !isdigit((unsigned char)*sf_text_get(&target.text)))
        SF_COPY(shell->delimiter, sf_text_get(&target.text));
    sf_text_free(&target.text);
}

enum sf_token sf_shell_next(struct sf_shell *shell, struct sf_word *word)
{
    bool document = shell->line_ended && *shell->delimiter;

    sf_text_free(&word->text);
    *word = (struct sf_word){.line = shell->line};
    shell->line_ended = false;
    if (document) {
        read_document(shell, word);
        return SF_TOKEN_DOCUMENT;
    }
    for (;;) {
        advance(shell, strspn(shell->at, BLANKS));
        if (*shell->at == '<' || *shell->at == '>')
            skip_redirection(shell);
        else if (!skip_continuation(shell))
            break;
    }
    word->line = shell->line;
    if (!*shell->at)
        return SF_TOKEN_END;
    if (*shell->at == '#') {
        take(shell, word, strcspn(shell->at, "\n"));
        return SF_TOKEN_COMMENT;
    }
    if (!strchr(ENDS_WORD, *shell->at))
        return read_word(shell, word);
    shell->line_ended = *shell->at == '\n';
    advance(shell, 1);
    return SF_TOKEN_BREAK;
}
