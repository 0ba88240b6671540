/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/script.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/file.h"
#include "tools/sfabric/check/shell.h"

#define MAX_NESTING 4

/* Words after which a command starts anew. */
#define KEYWORDS "if,then,elif,else,do,while,until,{,!,time,exec,command,builtin"
#define DECLARERS "export,declare,typeset,readonly,local"
/* Commands that start no job, so a value that only they see is never used. */
#define HARMLESS \
    "echo,printf,module,ml,source,.,cd,set,mkdir,cat,date,hostname,test,[,[[,ulimit,:,grep,sed"

struct reader {
    struct sf_script *script;
    struct sf_settings *settings;
    const char *path;
    struct sf_error *error;
    int used; /* how many of the settings some program has been started with */
    int nesting;
    int blocks;     /* open if and case statements */
    int rank_block; /* the outermost of them that turns on the rank, or 0 */
    bool past_directives;
    bool heterogeneous;
    bool shares_gpus;
};

struct command {
    char name[SF_NAME_SIZE]; /* "" while only assignments have been read */
    char previous[2][SF_NAME_SIZE];
    struct sf_settings assignments;
    bool opens_block;
    bool has_shell;
};

static int read_text(struct reader *reader, const char *text, int line, const char *name);

static bool is_ours(const char *name)
{
    static const char *const prefixes[] = {"NCCL_", "UCX_", "GLOO_", "NVSHMEM_"};

    for (size_t i = 0; i < SF_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void unset(struct reader *reader, const char *name)
{
    struct sf_setting *old = sf_settings_find(reader->settings, name);
    bool used = old && old - reader->settings->items < reader->used;

    if (used && is_ours(name)) {
        old->replaced = true;
    } else if (old) {
        reader->used -= used;
        sf_settings_remove(reader->settings, old);
    }
}

/* `lasting` is false for a value that only one command gets. */
static void set(struct reader *reader, const struct sf_setting *setting, bool lasting)
{
    const char *name = setting->name;
    const char *inner = strstr(name, "ENV_");

    /* APPTAINERENV_X and SINGULARITYENV_X become X in the container. */
    if (inner && !is_ours(name) && is_ours(inner + 4)) {
        name = inner + 4;
        lasting = false;
    }
    if (lasting)
        unset(reader, name);

    struct sf_setting *added =
        sf_settings_add(reader->settings, name, strlen(name), setting->value, setting->origin);

    if (added) {
        added->replaced = !lasting;
        added->per_rank = setting->per_rank;
    }
}

static void note(const struct reader *reader, struct command *command, const char *name,
                 size_t length, const char *value, const struct sf_word *word)
{
    char origin[PATH_MAX + 16];

    snprintf(origin, sizeof(origin), "%s:%d", reader->path, word->line);

    struct sf_setting *setting =
        sf_settings_add(&command->assignments, name, length, word->unknown ? NULL : value, origin);

    if (setting)
        setting->per_rank = word->per_rank || reader->rank_block;
}

/* Notes `text` if it is NAME=value or NAME+=value. */
static bool note_assignment(const struct reader *reader, struct command *command, const char *text,
                            const struct sf_word *word)
{
    size_t length = sf_shell_name_length(text);
    bool appends = strncmp(text + length, "+=", 2) == 0;

    if (!length || (text[length] != '=' && !appends))
        return false;
    note(reader, command, text, length, appends ? NULL : text + length + 1, word);
    return true;
}

/* The value of a long option, as --name=VALUE or --name VALUE; or NULL. */
static const char *option(const struct command *command, const char *text, const char *name)
{
    size_t length = strlen(name);

    if (strcmp(command->previous[0], name) == 0)
        return text;
    return strncmp(text, name, length) == 0 && text[length] == '=' ? text + length + 1 : NULL;
}

static int read_slurm_option(struct reader *reader, struct command *command,
                             const struct sf_word *word)
{
    struct sf_script *script = reader->script;
    const char *text = sf_text_get(&word->text);
    const char *request = option(command, text, "--fabric");
    const char *exported = option(command, text, "--export");
    const char *nodes = option(command, text, "--nodes");
    struct sf_request parsed;
    struct sf_error why;

    reader->heterogeneous |= strcmp(text, "hetjob") == 0;
    reader->shares_gpus |=
        strstr(text, "allow-task-sharing") || strcmp(text, "--gpu-bind=none") == 0;
    if (request && !word->unknown && sf_request_parse(&parsed, request, &why) < 0)
        return sf_fail(reader->error, "%s:%d: %s", reader->path, word->line, why.text);
    if (request && !word->unknown && (!script->has_request || *command->name == '#')) {
        script->request = parsed;
        script->has_request = true;
    }
    if (strcmp(command->previous[0], "-N") == 0)
        nodes = text;
    else if (strncmp(text, "-N", 2) == 0 && text[2])
        nodes = text + 2;
    if (nodes && *command->name == '#')
        script->one_node = strcmp(nodes, "1") == 0 || strcmp(nodes, "1-1") == 0;
    if (option(command, text, "--gpus-per-task") && !script->binds_gpus)
        script->binds_gpus = word->line;

    char *copy = exported ? strdup(exported) : NULL;

    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        note_assignment(reader, command, item, word);
    free(copy);
    return 0;
}

/* A launcher's ways to pass a variable: env, -x and -e A=b; --env=A=b; -genv A b; sh -c TEXT. */
static void read_argument(struct reader *reader, struct command *command,
                          const struct sf_word *word)
{
    const char *text = sf_text_get(&word->text);
    const char *slash = strrchr(text, '/');
    const char *previous = command->previous[0];

    if (strncmp(text, "--env=", 6) == 0)
        text += 6;
    if (command->has_shell && sf_text_list_has("-c,-lc,-ec", previous))
        read_text(reader, text, word->line, "");
    else if (is_ours(previous) && !strchr(previous, '=') &&
             sf_text_list_has("-genv,-env,setenv", command->previous[1]))
        note(reader, command, previous, strlen(previous), text, word);
    else if (is_ours(text))
        note_assignment(reader, command, text, word);
    command->has_shell |= sf_text_list_has("bash,sh,zsh", slash ? slash + 1 : text);
}

static void read_keyword(struct reader *reader, struct command *command, const char *text)
{
    if (sf_text_list_has("if,case", text)) {
        reader->blocks++;
        command->opens_block = true;
    } else if (sf_text_list_has("fi,esac", text) && reader->blocks) {
        if (reader->rank_block == reader->blocks--)
            reader->rank_block = 0;
    } else if (sf_text_list_has("else,elif", text)) {
        /* What the other branch set is not replaced by what this one sets. */
        reader->used = reader->settings->count;
    }
}

static int read_word(struct reader *reader, struct command *command, const struct sf_word *word)
{
    const char *text = sf_text_get(&word->text);
    int status = 0;

    if (!*command->name && !note_assignment(reader, command, text, word)) {
        read_keyword(reader, command, text);
        if (!sf_text_list_has(KEYWORDS, text))
            SF_COPY(command->name, *text && strrchr(text, '/') ? strrchr(text, '/') + 1 : text);
        command->has_shell = sf_text_list_has("bash,sh,zsh", command->name);
    } else if (sf_text_list_has(DECLARERS, command->name)) {
        note_assignment(reader, command, text, word);
    } else if (sf_text_list_has("unset,unsetenv", command->name)) {
        unset(reader, text);
    } else if (*command->name && !sf_text_list_has(HARMLESS, command->name)) {
        if (sf_text_list_has("#SBATCH,srun", command->name))
            status = read_slurm_option(reader, command, word);
        read_argument(reader, command, word);
    }
    if (command->opens_block && word->per_rank && !reader->rank_block)
        reader->rank_block = reader->blocks;
    memcpy(command->previous[1], command->previous[0], sizeof(command->previous[1]));
    SF_COPY(command->previous[0], text);
    return status;
}

static void end_command(struct reader *reader, struct command *command)
{
    bool lasting = !*command->name || sf_text_list_has(DECLARERS ",setenv,#SBATCH", command->name);

    for (int i = 0; i < command->assignments.count; i++)
        set(reader, &command->assignments.items[i], lasting);
    if (!lasting && !sf_text_list_has(HARMLESS ",unset,unsetenv,fi,esac", command->name))
        reader->used = reader->settings->count;
    reader->settings->failed |= command->assignments.failed;
    sf_settings_free(&command->assignments);
    *command = (struct command){0};
}

/* `name` is the command that the text's first words belong to, or "". */
static int read_text(struct reader *reader, const char *text, int line, const char *name)
{
    struct sf_shell shell = {.at = text, .line = line, .variables = reader->settings};
    struct command command = {0};
    struct sf_word word = {0};
    int status = 0;

    if (reader->nesting == MAX_NESTING)
        return 0;
    reader->nesting++;
    SF_COPY(command.name, name);
    while (status == 0 && !reader->settings->failed) {
        enum sf_token token = sf_shell_next(&shell, &word);
        const char *read = sf_text_get(&word.text);

        if (token == SF_TOKEN_END)
            break;
        if (token == SF_TOKEN_WORD) {
            reader->past_directives |= !*name;
            status = read_word(reader, &command, &word);
        } else if (token == SF_TOKEN_UNCLOSED) {
            status =
                sf_fail(reader->error, "%s:%d: a quote is never closed", reader->path, word.line);
        } else if (token == SF_TOKEN_BREAK) {
            end_command(reader, &command);
        } else if (token == SF_TOKEN_DOCUMENT) {
            /* It may be a wrapper script or an nccl.conf; prose in it is no error. */
            read_text(reader, read, word.line, "");
        } else if (!reader->past_directives && strncmp(read, "#SBATCH", 7) == 0) {
            status = read_text(reader, read + 7, word.line, "#SBATCH");
        }
    }
    end_command(reader, &command);
    sf_text_free(&word.text);
    reader->nesting--;
    return status;
}

int sf_script_parse(struct sf_script *script, struct sf_settings *settings, const char *text,
                    size_t length, const char *path, struct sf_error *error)
{
    struct reader reader = {.script = script, .settings = settings, .path = path, .error = error};

    *script = (struct sf_script){0};
    if (strlen(text) != length)
        return sf_fail(
            error, "%s: not a script: it holds NUL bytes, as UTF-16 text and programs do", path);
    if (strchr(text, '\r') && !strchr(text, '\n'))
        return sf_fail(
            error, "%s:1: lines end in CR alone, which no shell reads; save with LF ends", path);
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    if (read_text(&reader, text, 1, "") < 0)
        return -1;
    script->one_node &= !reader.heterogeneous;
    if (reader.shares_gpus)
        script->binds_gpus = 0;
    return 0;
}

int sf_script_load(struct sf_script *script, struct sf_settings *settings, const char *path,
                   struct sf_error *error)
{
    size_t length = 0;
    char *text = sf_file_read(path, SF_SCRIPT_LIMIT, &length, error);
    int status = text ? sf_script_parse(script, settings, text, length, path, error) : -1;

    free(text);
    return status;
}
