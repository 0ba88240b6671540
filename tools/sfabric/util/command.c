/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/util/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin/core/util/text.h"

#define MAX_OPTIONS 32
#define OPERAND 1      /* getopt's value for one */
#define FIRST_LONG 256 /* getopt's value for row 0; letters stand for themselves */

static const struct sf_command_option common_options[] = {
    {"json", 0, NULL, "print one JSON object"},
    {"help", 'h', NULL, "show this help"},
    {0},
};

static int list_options(const struct sf_command *command, const struct sf_command_option **rows)
{
    int count = 0;

    if (command->options)
        for (const struct sf_command_option *row = command->options; row->name; row++)
            rows[count++] = row;
    for (const struct sf_command_option *row = common_options; row->name; row++)
        rows[count++] = row;
    return count;
}

static void print_option(const struct sf_command_option *row)
{
    char letter[4] = "";
    char name[64];

    if (row->letter)
        snprintf(letter, sizeof(letter), "-%c,", row->letter);
    snprintf(name, sizeof(name), "--%s %s", row->name, row->argument ? row->argument : "");
    printf("  %3s %-20s %s\n", letter, name, row->help);
}

static void print_help(const struct sf_command *command, const struct sf_command_option **rows,
                       int count)
{
    printf("Usage: sfabric %s [OPTION...]", command->name);
    if (command->operands)
        printf(" %s", command->operands);
    printf("\n%s.\n\nOptions:\n", command->summary);
    for (int i = 0; i < count; i++)
        if (rows[i]->help)
            print_option(rows[i]);
    printf("\nExamples:\n");
    for (const char *line = command->examples; *line;) {
        int length = (int)strcspn(line, "\n");

        printf("  %.*s\n", length, line);
        line += length;
        if (*line == '\n')
            line++;
    }
}

/* The row that getopt_long means by `value`, or NULL. */
static const struct sf_command_option *find_row(const struct sf_command_option **rows, int count,
                                                int value)
{
    for (int i = 0; i < count; i++)
        if (value == FIRST_LONG + i || value == rows[i]->letter)
            return rows[i];
    return NULL;
}

/* For the option that getopt_long has just refused with `value`. */
static void report_bad_option(int value, char **argv)
{
    const char *problem = value == ':' ? "a value is needed after" : "bad option";
    const char *option = argv[optind - 1];
    char letter[] = {'-', (char)optopt, '\0'};

    if (optopt > 0 && optopt < FIRST_LONG)
        option = letter;
    sf_command_error("%s \"%s\"; see sfabric %s --help", problem, option, argv[0]);
}

static int parse(struct sf_args *args, const struct sf_command_option **rows, int count, int argc,
                 char **argv)
{
    struct option longs[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 3] = "-:"; /* operands come back in order */
    size_t used = strlen(letters);

    for (int i = 0; i < count; i++) {
        longs[i] = (struct option){.name = rows[i]->name, .val = FIRST_LONG + i};
        if (rows[i]->argument)
            longs[i].has_arg = required_argument;
        if (rows[i]->letter)
            letters[used++] = rows[i]->letter;
        if (rows[i]->letter && rows[i]->argument)
            letters[used++] = ':';
    }
    for (int value; (value = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        const struct sf_command_option *row = find_row(rows, count, value);

        if (value == OPERAND) {
            args->operands[args->operand_count++] = optarg;
        } else if (row) {
            args->given[args->given_count++] = (struct sf_given){row->name, optarg};
        } else {
            report_bad_option(value, argv);
            return -1;
        }
    }
    args->separator = strcmp(argv[optind - 1], "--") == 0;
    while (optind < argc)
        args->operands[args->operand_count++] = argv[optind++];
    return 0;
}

enum sf_exit sf_command_run(const struct sf_command *command, int argc, char **argv)
{
    const struct sf_command_option *rows[MAX_OPTIONS];
    int count = list_options(command, rows);
    enum sf_exit status = SF_EXIT_USAGE;
    size_t room = 1;

    for (int i = 0; i < argc; i++)
        room += strlen(argv[i]) + 1; /* letters may be bundled */

    struct sf_args args = {
        .given = calloc(room, sizeof(*args.given)),
        .operands = calloc(room, sizeof(*args.operands)),
    };

    if (!args.given || !args.operands) {
        sf_command_error("out of memory");
    } else if (parse(&args, rows, count, argc, argv) < 0) {
        status = SF_EXIT_USAGE;
    } else if (sf_args_has(&args, "help")) {
        print_help(command, rows, count);
        status = SF_EXIT_GOOD;
    } else if (args.operand_count && !command->operands) {
        sf_command_error("unexpected argument \"%s\"; see sfabric %s --help", args.operands[0],
                         command->name);
    } else {
        status = command->run(&args);
    }
    free(args.given);
    free(args.operands);
    return status;
}

bool sf_args_has(const struct sf_args *args, const char *name)
{
    for (int i = 0; i < args->given_count; i++)
        if (strcmp(args->given[i].name, name) == 0)
            return true;
    return false;
}

const char *sf_args_get(const struct sf_args *args, const char *name)
{
    for (int i = args->given_count - 1; i >= 0; i--)
        if (strcmp(args->given[i].name, name) == 0)
            return args->given[i].value;
    return NULL;
}

const char *sf_args_nth(const struct sf_args *args, const char *name, int index)
{
    for (int i = 0; i < args->given_count; i++) {
        if (strcmp(args->given[i].name, name) != 0)
            continue;
        if (index == 0)
            return args->given[i].value;
        index--;
    }
    return NULL;
}

static SF_PRINTF(2, 0) void report(const char *level, const char *format, va_list args)
{
    char *message = NULL;

    if (vasprintf(&message, format, args) < 0) {
        fprintf(stderr, "sfabric: %s: out of memory\n", level);
        return;
    }
    sf_text_sanitize(message, true);
    fflush(stdout);
    for (char *rest = message, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            fprintf(stderr, "sfabric: %s: %s\n", level, line);
    free(message);
}

void sf_command_error(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report("error", format, args);
    va_end(args);
}

void sf_command_warn(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report("warning", format, args);
    va_end(args);
}

void sf_command_print_json(struct json_object *json)
{
    puts(json_object_to_json_string_ext(json, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                  JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(json);
}

bool sf_command_colour(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");

    return isatty(fileno(stream)) && !(no_color && *no_color) &&
           !(term && strcmp(term, "dumb") == 0);
}
