/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/shell.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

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
    for (; length && *shell->at; length--)
        shell->line += *shell->at++ == '\n';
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
    return strncmp(name, "SLURM", 5) == 0 || strcmp(name, "HOSTNAME") == 0 ? NULL : variable;
}

/* The length of $(...), ${...} or `...` at `text`, or of all the rest if it is not closed. */
static size_t enclosed_length(const char *text)
{
    const char *pair = *text == '`' ? "``" : text[1] == '(' ? "()" : "{}";
    size_t length = *text == '`' ? 1 : 2;

    for (int depth = 1; text[length] && depth; length++) {
        const char *closing =
            strchr("'\"", text[length]) ? strchr(text + length + 1, text[length]) : NULL;

        if (text[length] == '\\' && text[length + 1])
            length++;
        else if (closing && *pair == '(')
            length = (size_t)(closing - text);
        else
            depth += text[length] == pair[1] ? -1 : text[length] == pair[0];
    }
    return length;
}

/* For $NAME, ${NAME} and ${NAME:-literal}. False if the value is not known. */
static bool expand_simple(const struct sf_shell *shell, struct sf_word *word, size_t length)
{
    bool braces = shell->at[1] == '{';
    const char *name = shell->at + 1 + braces;
    size_t name_length = sf_shell_name_length(name);
    const char *rest = name + name_length;
    const char *end = shell->at + length - braces;

    if (*shell->at != '$' || !name_length)
        return false;

    const struct sf_setting *variable = look_up(shell, word, name, name_length);
    size_t operator_length = rest == end ? 0 : strspn(rest, ":") + 1;
    bool has_default =
        operator_length && rest + operator_length <= end && strchr("-=", rest[operator_length - 1]);

    if (word->per_rank || (operator_length && !has_default) || (variable && !variable->value))
        return false;
    if (variable && (*variable->value || !has_default)) {
        if (word->text.length + strlen(variable->value) > WORD_LIMIT)
            return false;
        sf_text_puts(&word->text, variable->value);
        return true;
    }
    rest += operator_length;
    if (!has_default || rest + strcspn(rest, "$`}") != end || strncmp(name, "SLURM", 5) == 0)
        return false;
    for (; rest < end; rest++)
        if (*rest != '"' && *rest != '\'')
            sf_text_append(&word->text, rest, 1);
    return true;
}

static void expand(struct sf_shell *shell, struct sf_word *word)
{
    const char *text = shell->at;
    size_t length = *text == '`' || text[1] == '(' || text[1] == '{'
                        ? enclosed_length(text)
                        : 1 + sf_shell_name_length(text + 1);

    if (expand_simple(shell, word, length)) {
        advance(shell, length);
        return;
    }
    /* Arithmetic names its variables without a $. */
    for (size_t i = 1, name_length; i < length; i += name_length ? name_length : 1)
        if ((name_length = sf_shell_name_length(text + i)))
            look_up(shell, word, text + i, name_length);
    word->unknown = true;
    take(shell, word, length);
}

static bool skip_continuation(struct sf_shell *shell)
{
    size_t length = strncmp(shell->at, "\\\n", 2) == 0     ? 2
                    : strncmp(shell->at, "\\\r\n", 3) == 0 ? 3
                                                           : 0;

    advance(shell, length);
    return length;
}

static enum sf_token read_word(struct sf_shell *shell, struct sf_word *word)
{
    char quote = '\0';
    int quote_line = 0;

    for (char next; (next = *shell->at) && (quote || !strchr(ENDS_WORD, next));) {
        if (next == quote || (!quote && (next == '"' || next == '\''))) {
            quote = quote ? '\0' : next;
            quote_line = shell->line;
            advance(shell, 1);
        } else if (quote != '\'' && (next == '$' || next == '`')) {
            expand(shell, word);
        } else if (quote == '\'' || !skip_continuation(shell)) {
            if (next == '\\' && (!quote || (quote == '"' && strchr("$`\"\\", shell->at[1]))))
                advance(shell, 1);
            take(shell, word, 1);
        }
    }
    /* NAME=( starts an array. */
    word->unknown |= *shell->at == '(';
    if (quote)
        word->line = quote_line;
    return quote ? SF_TOKEN_UNCLOSED : SF_TOKEN_WORD;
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
