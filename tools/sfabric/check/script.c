/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/script.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/file.h"
#include "plugin/core/util/saved_text.h"
#include "tools/sfabric/check/shell.h"

#define MAX_NESTING 4

/* Words after which a command starts anew. */
#define KEYWORDS "if,then,elif,else,do,while,until,{,!,time,exec,command,builtin"
#define SHELLS "bash,sh,zsh"
#define DECLARERS "export,declare,typeset,readonly,local"
/* Commands that start no job, so a value that only they see is never used. */
#define HARMLESS \
    "echo,printf,module,ml,source,.,cd,set,mkdir,cat,date,hostname,test,[,[[,ulimit,:,grep,sed"

struct script_reader {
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

struct shell_command {
    char name[SF_NAME_SIZE]; /* "" while only assignments have been read */
    char previous[2][SF_NAME_SIZE];
    struct sf_settings assignments;
    bool opens_block;
    bool has_shell;
};

static int read_text(struct script_reader *reader, const char *text, int line, const char *name);

static bool is_network_variable(const char *name)
{
    static const char *const prefixes[] = {"NCCL_", "UCX_", "GLOO_", "NVSHMEM_"};

    for (size_t i = 0; i < SF_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static void unset(struct script_reader *reader, const char *name)
{
    struct sf_setting *old = sf_settings_find(reader->settings, name);

    if (!old)
        return;

    bool used = old - reader->settings->items < reader->used;

    if (used && is_network_variable(name)) {
        old->replaced = true;
        return;
    }
    if (used)
        reader->used--;
    sf_settings_remove(reader->settings, old);
}

/* `lasting` is false for a value that only one command gets. */
static void set(struct script_reader *reader, const struct sf_setting *setting, bool lasting)
{
    const char *name = setting->name;
    const char *inner = strstr(name, "ENV_");

    /* APPTAINERENV_X and SINGULARITYENV_X become X in the container. */
    if (inner && !is_network_variable(name) && is_network_variable(inner + 4)) {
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

static void note(const struct script_reader *reader, struct shell_command *command,
                 const char *name, size_t length, const char *value, const struct sf_word *word)
{
    char origin[PATH_MAX + 16];

    snprintf(origin, sizeof(origin), "%s:%d", reader->path, word->line);
    if (word->unknown)
        value = NULL;

    struct sf_setting *setting =
        sf_settings_add(&command->assignments, name, length, value, origin);

    if (setting)
        setting->per_rank = word->per_rank || reader->rank_block;
}

/* Notes `text` if it is NAME=value or NAME+=value. */
static bool note_assignment(const struct script_reader *reader, struct shell_command *command,
                            const char *text, const struct sf_word *word)
{
    size_t length = sf_shell_name_length(text);
    bool appends = strncmp(text + length, "+=", 2) == 0;

    if (!length || (text[length] != '=' && !appends))
        return false;
    note(reader, command, text, length, appends ? NULL : text + length + 1, word);
    return true;
}

/* The value of a long option, as --name=VALUE or --name VALUE; or NULL. */
static const char *option(const struct shell_command *command, const char *text, const char *name)
{
    size_t length = strlen(name);

    if (strcmp(command->previous[0], name) == 0)
        return text;
    if (strncmp(text, name, length) == 0 && text[length] == '=')
        return text + length + 1;
    return NULL;
}

/* The value of -N or --nodes, or NULL. */
static const char *nodes_option(const struct shell_command *command, const char *text)
{
    if (strcmp(command->previous[0], "-N") == 0)
        return text;
    if (strncmp(text, "-N", 2) == 0 && text[2])
        return text + 2;
    return option(command, text, "--nodes");
}

/* The last #SBATCH request counts, or else that of the first srun. */
static int read_request(struct script_reader *reader, const char *text, int line, bool directive)
{
    struct sf_request request;
    struct sf_error why;

    if (sf_request_parse(&request, text, &why) < 0)
        return sf_fail(reader->error, "%s:%d: %s", reader->path, line, why.text);
    if (directive || !reader->script->has_request) {
        reader->script->request = request;
        reader->script->has_request = true;
    }
    return 0;
}

static void read_exports(const struct script_reader *reader, struct shell_command *command,
                         const char *list, const struct sf_word *word)
{
    char *copy = strdup(list);

    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        note_assignment(reader, command, item, word);
    free(copy);
}

static int read_slurm_option(struct script_reader *reader, struct shell_command *command,
                             const struct sf_word *word)
{
    struct sf_script *script = reader->script;
    const char *text = sf_text_get(&word->text);
    const char *request = option(command, text, "--fabric");
    const char *exported = option(command, text, "--export");
    const char *nodes = nodes_option(command, text);
    bool directive = *command->name == '#';

    if (strcmp(text, "hetjob") == 0)
        reader->heterogeneous = true;
    if (strstr(text, "allow-task-sharing") || strcmp(text, "--gpu-bind=none") == 0)
        reader->shares_gpus = true;
    if (request && !word->unknown && read_request(reader, request, word->line, directive) < 0)
        return -1;
    if (nodes && directive)
        script->one_node = strcmp(nodes, "1") == 0 || strcmp(nodes, "1-1") == 0;
    if (option(command, text, "--gpus-per-task") && !script->gpus_per_task_line)
        script->gpus_per_task_line = word->line;
    if (exported)
        read_exports(reader, command, exported, word);
    return 0;
}

/* A launcher's ways to pass a variable: env, -x and -e A=b; --env=A=b; -genv A b; sh -c TEXT. */
static void read_argument(struct script_reader *reader, struct shell_command *command,
                          const struct sf_word *word)
{
    const char *text = sf_text_get(&word->text);
    const char *previous = command->previous[0];

    if (strncmp(text, "--env=", 6) == 0)
        text += 6;
    if (command->has_shell && sf_text_list_has("-c,-lc,-ec", previous))
        read_text(reader, text, word->line, "");
    else if (is_network_variable(previous) && !strchr(previous, '=') &&
             sf_text_list_has("-genv,-env,setenv", command->previous[1]))
        note(reader, command, previous, strlen(previous), text, word);
    else if (is_network_variable(text))
        note_assignment(reader, command, text, word);
    if (sf_text_list_has(SHELLS, base_name(text)))
        command->has_shell = true;
}

static void read_keyword(struct script_reader *reader, struct shell_command *command,
                         const char *text)
{
    if (sf_text_list_has("if,case", text)) {
        reader->blocks++;
        command->opens_block = true;
    } else if (sf_text_list_has("fi,esac", text) && reader->blocks) {
        if (reader->rank_block == reader->blocks)
            reader->rank_block = 0;
        reader->blocks--;
    } else if (sf_text_list_has("else,elif", text)) {
        /* What the other branch set is not replaced by what this one sets. */
        reader->used = reader->settings->count;
    }
}

static int read_word(struct script_reader *reader, struct shell_command *command,
                     const struct sf_word *word)
{
    const char *text = sf_text_get(&word->text);
    int status = 0;

    if (!*command->name && !note_assignment(reader, command, text, word)) {
        read_keyword(reader, command, text);
        if (!sf_text_list_has(KEYWORDS, text))
            SF_COPY(command->name, base_name(text));
        command->has_shell = sf_text_list_has(SHELLS, command->name);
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

static void end_command(struct script_reader *reader, struct shell_command *command)
{
    bool lasting = !*command->name || sf_text_list_has(DECLARERS ",setenv,#SBATCH", command->name);

    for (int i = 0; i < command->assignments.count; i++)
        set(reader, &command->assignments.items[i], lasting);
    if (!lasting && !sf_text_list_has(HARMLESS ",unset,unsetenv,fi,esac", command->name))
        reader->used = reader->settings->count;
    reader->settings->failed |= command->assignments.failed;
    sf_settings_free(&command->assignments);
    *command = (struct shell_command){0};
}

static int read_token(struct script_reader *reader, struct shell_command *command,
                      enum sf_token token, const struct sf_word *word)
{
    const char *text = sf_text_get(&word->text);

    switch (token) {
    case SF_TOKEN_WORD:
        return read_word(reader, command, word);
    case SF_TOKEN_UNCLOSED:
        return sf_fail(reader->error, "%s:%d: a quote is never closed", reader->path, word->line);
    case SF_TOKEN_BREAK:
        end_command(reader, command);
        return 0;
    case SF_TOKEN_DOCUMENT:
        /* It may be a wrapper script or an nccl.conf; prose in it is no error. */
        read_text(reader, text, word->line, "");
        return 0;
    default:
        if (reader->past_directives || strncmp(text, "#SBATCH", 7) != 0)
            return 0;
        return read_text(reader, text + 7, word->line, "#SBATCH");
    }
}

/* `name` is the command that the text's first words belong to, or "". */
static int read_text(struct script_reader *reader, const char *text, int line, const char *name)
{
    struct sf_shell shell = {.at = text, .line = line, .variables = reader->settings};
    struct shell_command command = {0};
    struct sf_word word = {0};
    int status = 0;

    if (reader->nesting == MAX_NESTING)
        return 0;
    reader->nesting++;
    SF_COPY(command.name, name);
    for (;;) {
        enum sf_token token = sf_shell_next(&shell, &word);

        if (token == SF_TOKEN_END || reader->settings->failed)
            break;
        if (token == SF_TOKEN_WORD && !*name)
            reader->past_directives = true;
        status = read_token(reader, &command, token, &word);
        if (status < 0)
            break;
    }
    end_command(reader, &command);
    sf_text_free(&word.text);
    reader->nesting--;
    return status;
}

int sf_script_parse(struct sf_script *script, struct sf_settings *settings, const char *text,
                    size_t length, const char *path, struct sf_error *error)
{
    struct script_reader reader = {
        .script = script, .settings = settings, .path = path, .error = error};

    *script = (struct sf_script){0};
    if (strlen(text) != length)
        return sf_fail(
            error, "%s: not a script: it holds NUL bytes, as UTF-16 text and programs do", path);
    if (strchr(text, '\r') && !strchr(text, '\n'))
        return sf_fail(
            error, "%s:1: lines end in CR alone, which no shell reads; save with LF ends", path);
    text += sf_saved_text_bom_length(text, length);
    if (read_text(&reader, text, 1, "") < 0)
        return -1;
    if (reader.heterogeneous)
        script->one_node = false;
    if (reader.shares_gpus)
        script->gpus_per_task_line = 0;
    return 0;
}

int sf_script_load(struct sf_script *script, struct sf_settings *settings, const char *path,
                   struct sf_error *error)
{
    size_t length = 0;
    char *text = sf_file_read(path, SF_SCRIPT_LIMIT, &length, error);

    if (!text)
        return -1;

    int status = sf_script_parse(script, settings, text, length, path, error);

    free(text);
    return status;
}
