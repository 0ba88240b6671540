/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/verify/log.h"

#include <ctype.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/array.h"
#include "plugin/core/util/text.h"

#define INFO "NCCL INFO "
#define WARN "NCCL WARN "
#define MARK_LENGTH (sizeof(INFO) - 1)
#define MAX_MESSAGE 2560 /* NCCL's own buffer is smaller */
#define MAX_PREFIX 512   /* from the host name to the mark; a warning has a source path there */
#define LINE_SIZE 16384
#define PROCESS_SLOTS 4093
#define UNNAMED "unnamed"

enum escape {
    ESCAPE_NONE,
    ESCAPE_START,
    ESCAPE_SEQUENCE,
};

struct sf_log {
    struct sf_evidence **nodes;
    int node_count;
    void *by_name; /* for tsearch */
    struct process {
        long pid;
        struct sf_evidence *node;
    } processes[PROCESS_SLOTS]; /* the latest for each slot */
    struct sf_evidence hostless;

    enum escape escape;
    size_t length;
    char line[LINE_SIZE];
};

/* What stands before a mark: "host:pid:tid [device] ". */
struct origin {
    const char *start;
    char host[SF_NAME_SIZE];
    long pid;
};

struct sf_log *sf_log_create(void)
{
    return calloc(1, sizeof(struct sf_log));
}

void sf_log_destroy(struct sf_log *log)
{
    if (!log)
        return;
    tdestroy(log->by_name, free);
    free(log->nodes);
    free(log);
}

/* The name is the first member of a node, so a string serves as the key. */
static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct sf_evidence *find_node(struct sf_log *log, const char *name)
{
    struct sf_evidence **found = tfind(name, &log->by_name, compare_names);

    if (!found)
        return NULL;
    return *found;
}

static struct sf_evidence *add_node(struct sf_log *log, const char *name, struct sf_error *error)
{
    if (log->node_count == SF_MAX_NODES) {
        sf_error_set(error, "more than %d nodes", SF_MAX_NODES);
        return NULL;
    }

    struct sf_evidence *node = calloc(1, sizeof(*node));

    if (!node || !sf_array_append(&log->nodes, &log->node_count, sizeof(struct sf_evidence *)))
        goto failed;
    SF_COPY(node->name, name);
    if (!tsearch(node, &log->by_name, compare_names)) {
        log->node_count--;
        goto failed;
    }
    log->nodes[log->node_count - 1] = node;
    return node;
failed:
    free(node);
    sf_error_set(error, "out of memory");
    return NULL;
}

static struct sf_evidence *rename_node(struct sf_log *log, struct sf_evidence *node,
                                       const char *name, struct sf_error *error)
{
    tdelete(node, &log->by_name, compare_names);
    SF_COPY(node->name, name);
    if (!tsearch(node, &log->by_name, compare_names)) {
        sf_error_set(error, "out of memory");
        return NULL;
    }
    return node;
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);

    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

/*
 * A message can follow other output without a break, as in "loss=0.53node7:811:811". The process
 * id shows that such a name is another's with something in front, whichever came first. But
 * containers repeat process ids, so another name that brings evidence is another node.
 */
static struct sf_evidence *node_of(struct sf_log *log, const struct origin *origin,
                                   const char *message, struct sf_error *error)
{
    const struct process *process = &log->processes[origin->pid % PROCESS_SLOTS];
    struct sf_evidence *node = find_node(log, origin->host);
    struct sf_evidence *known = process->node;

    if (node)
        return node;
    if (!known || process->pid != origin->pid)
        return add_node(log, origin->host, error);
    if (known->messages == 1 && ends_with(known->name, origin->host))
        return rename_node(log, known, origin->host, error);
    if (ends_with(origin->host, known->name) || !sf_log_wants(message))
        return known;
    return add_node(log, origin->host, error);
}

/* Steps back over ":digits" that ends at `end`; NULL if that is not what stands there. */
static const char *number_before(const char *floor, const char *end)
{
    const char *at = end;

    while (at > floor && isdigit((unsigned char)at[-1]))
        at--;
    if (at == end || end - at >= 10 || at == floor || at[-1] != ':')
        return NULL;
    return at - 1;
}

static const char *host_before(const char *floor, const char *end)
{
    const char *at = end;

    while (at > floor && end - at < SF_NAME_SIZE - 1 &&
           (isalnum((unsigned char)at[-1]) || strchr("._-", at[-1]))) {
        if (at[-1] == '.' && *at == '.')
            break;
        at--;
    }
    /* A colour code that has lost its escape byte. */
    const char *letter = at + strspn(at, "0123456789");

    if (at > floor && strchr("[;", at[-1]) && letter > at && *letter == 'm')
        at = letter + 1;
    return at + strspn(at, "._-");
}

static struct origin find_origin(const char *floor, const char *mark)
{
    struct origin origin = {mark, UNNAMED, 0};

    if (mark - floor > MAX_PREFIX)
        floor = mark - MAX_PREFIX;
    for (const char *at = mark - 1; at > floor; at--) {
        if (*at != '[' || at[-1] != ' ')
            continue;

        const char *tid = number_before(floor, at - 1);

        if (!tid)
            continue;

        const char *pid = number_before(floor, tid);

        if (!pid)
            continue;

        const char *host = host_before(floor, pid);

        if (host >= pid)
            continue;
        origin.start = host;
        origin.pid = strtol(pid + 1, NULL, 10);
        snprintf(origin.host, sizeof(origin.host), "%.*s", (int)(pid - host), host);
        break;
    }
    return origin;
}

static const char *find_mark(const char *text)
{
    for (; (text = strstr(text, "NCCL ")); text++)
        if (strncmp(text, INFO, MARK_LENGTH) == 0 || strncmp(text, WARN, MARK_LENGTH) == 0)
            return text;
    return NULL;
}

/* `message` starts with its mark. */
static void add_message(struct sf_evidence *node, const char *message)
{
    if (strncmp(message, WARN, MARK_LENGTH) == 0)
        sf_evidence_add_warning(node, message + MARK_LENGTH);
    else
        sf_evidence_add_info(node, message + MARK_LENGTH);
}

/* Takes the messages whose marks start before `limit`. Writers may have run several together. */
static int read_messages(struct sf_log *log, const char **text, const char *limit,
                         struct sf_error *error)
{
    const char *mark = find_mark(*text);

    if (!mark && strstr(*text, "NCCL version "))
        sf_evidence_add_info(&log->hostless, strstr(*text, "NCCL version "));
    while (mark && mark < limit) {
        struct origin origin = find_origin(*text, mark);
        const char *next = find_mark(mark + MARK_LENGTH);
        const char *end = log->line + log->length;
        char message[MAX_MESSAGE];

        *text = mark + MARK_LENGTH;
        if (next)
            end = find_origin(*text, next).start;
        snprintf(message, sizeof(message), "%.*s", (int)(end - mark), mark);
        struct sf_evidence *node = node_of(log, &origin, message, error);

        log->processes[origin.pid % PROCESS_SLOTS] = (struct process){origin.pid, node};
        if (!node)
            return -1;
        add_message(node, message);
        mark = next;
    }
    return 0;
}

static int end_line(struct sf_log *log, struct sf_error *error)
{
    const char *text = log->line;

    log->line[log->length] = '\0';
    int status = read_messages(log, &text, log->line + log->length, error);

    log->length = 0;
    return status;
}

/* Makes room in a line that goes on, keeping whatever may be part of an unfinished message. */
static int slide(struct sf_log *log, struct sf_error *error)
{
    const char *limit = log->line + log->length - MAX_MESSAGE;
    const char *text = log->line;

    log->line[log->length] = '\0';
    if (read_messages(log, &text, limit, error) < 0)
        return -1;
    if (text < limit - MAX_PREFIX)
        text = limit - MAX_PREFIX;
    log->length -= text - log->line;
    memmove(log->line, text, log->length);
    return 0;
}

static bool in_escape(struct sf_log *log, unsigned char byte)
{
    enum escape was = log->escape;

    if (byte == '\033')
        log->escape = ESCAPE_START;
    else if ((was == ESCAPE_START && byte == '[') || (was == ESCAPE_SEQUENCE && byte < '@'))
        log->escape = ESCAPE_SEQUENCE;
    else
        log->escape = ESCAPE_NONE;
    return was != ESCAPE_NONE || byte == '\033';
}

/*
 * NCCL writes ASCII, so any run of other bytes becomes one space. NULs are dropped: writers that
 * share a file leave holes, and ASCII in UTF-16 that has no mark is then read too.
 */
int sf_log_feed(struct sf_log *log, const char *bytes, size_t length, struct sf_error *error)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = bytes[i];

        if (byte == '\n' || byte == '\r') {
            log->escape = ESCAPE_NONE;
            if (end_line(log, error) < 0)
                return -1;
        } else if (byte && !in_escape(log, byte)) {
            if (byte > ' ' && byte <= '~')
                log->line[log->length++] = (char)byte;
            else if (log->length && log->line[log->length - 1] != ' ')
                log->line[log->length++] = ' ';
            if (log->length == LINE_SIZE - 1 && slide(log, error) < 0)
                return -1;
        }
    }
    return 0;
}

static int compare_nodes(const void *a, const void *b)
{
    return strverscmp((*(struct sf_evidence *const *)a)->name,
                      (*(struct sf_evidence *const *)b)->name);
}

int sf_log_finish(struct sf_log *log, struct sf_error *error)
{
    if (end_line(log, error) < 0)
        return -1;
    if (log->node_count)
        qsort(log->nodes, log->node_count, sizeof(struct sf_evidence *), compare_nodes);
    return 0;
}

int sf_log_add_line(struct sf_log *log, const char *name, const char *line, struct sf_error *error)
{
    const char *mark = find_mark(line);
    struct sf_evidence *node = find_node(log, name);

    if (!mark)
        return 0;
    if (!node)
        node = add_node(log, name, error);
    if (!node)
        return -1;
    add_message(node, mark);
    return 0;
}

int sf_log_node_count(const struct sf_log *log)
{
    return log->node_count;
}

const struct sf_evidence *sf_log_node(const struct sf_log *log, int index)
{
    return log->nodes[index];
}

const char *sf_log_version(const struct sf_log *log)
{
    return log->hostless.version;
}

bool sf_log_wants(const char *line)
{
    const char *mark = find_mark(line);

    return mark && (strncmp(mark, WARN, MARK_LENGTH) == 0 || sf_evidence_wants(mark));
}
