/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A subcommand: its table of options, its parsed arguments, and how it reports. */
#ifndef SF_CMD_UTIL_COMMAND_H
#define SF_CMD_UTIL_COMMAND_H

#include <stdio.h>

#include "plugin/core/util/json.h"

#define SF_JSON_FORMAT 1 /* of what --json prints */

enum sf_exit {
    SF_EXIT_GOOD,    /* warnings included */
    SF_EXIT_FINDING, /* an error finding */
    SF_EXIT_USAGE,   /* bad usage or input */
};

struct sf_command_option {
    const char *name;     /* without dashes; NULL ends the table */
    char letter;          /* or 0 */
    const char *argument; /* "FILE", or NULL for a flag */
    const char *help;     /* NULL hides an option that only our own plugins pass */
};

struct sf_args {
    struct sf_given {
        const char *name;
        const char *value;
    } * given;
    int given_count;
    char **operands;
    int operand_count;
    bool separator; /* the operands came after "--" */
};

/* Every command also takes --help and --json. */
struct sf_command {
    const char *name;
    const char *summary;
    const char *operands; /* for the usage line, as "[DUMP...]"; NULL if it takes none */
    const struct sf_command_option *options;
    const char *examples; /* lines, each ending in a newline */
    enum sf_exit (*run)(const struct sf_args *args);
};

/* Parses a subcommand's arguments (argv[0] is its name) and runs it. */
enum sf_exit sf_command_run(const struct sf_command *command, int argc, char **argv);

bool sf_args_has(const struct sf_args *args, const char *name);
/* The last value given for an option, or NULL. */
const char *sf_args_get(const struct sf_args *args, const char *name);
/* Value number `index` of a repeatable option, or NULL. */
const char *sf_args_nth(const struct sf_args *args, const char *name, int index);

/* Print "sfabric: error: ..." or "sfabric: warning: ..." on standard error, sanitized. */
void sf_command_error(const char *format, ...) SF_PRINTF(1, 2);
void sf_command_warn(const char *format, ...) SF_PRINTF(1, 2);
/* Prints the error and is SF_EXIT_USAGE, for `return sf_command_fail(...)`. */
#define sf_command_fail(...) (sf_command_error(__VA_ARGS__), SF_EXIT_USAGE)

/* Prints the object on standard output, and puts it. */
void sf_command_print_json(struct json_object *json);

/* Whether to colour: the stream is a terminal, and NO_COLOR is unset or empty. */
bool sf_command_colour(FILE *stream);

#endif
