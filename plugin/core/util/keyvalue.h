/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Key=Value pairs of one line. Blanks may stand on both sides of the '='. */
#ifndef SF_UTIL_KEYVALUE_H
#define SF_UTIL_KEYVALUE_H

/* Where a value ends. */
enum sf_keyvalue_syntax {
    /* As Slurm reads its files: at a blank or, if it starts with '"', at the next '"'. */
    SF_KEYVALUE_SLURM,
    /*
     * fabric.conf: at white space or '#' outside quotes, which are of either kind and may stand
     * anywhere in the value. '#' starts a comment, and "\#" is a '#'.
     */
    SF_KEYVALUE_FABRIC_CONF,
    /*
     * At the next key, as converters to topology.conf put blanks after commas. Each '"' counts as
     * a blank, and the value is trimmed.
     */
    SF_KEYVALUE_TO_NEXT_KEY,
};

enum sf_keyvalue_token {
    SF_KEYVALUE_END,
    SF_KEYVALUE_PAIR,
    /* A word with no '='. `key` is the rest of the line, from that word. Reading may go on. */
    SF_KEYVALUE_WORD,
    /* Only `key` is set for these two, and the rest of the line is not read. */
    SF_KEYVALUE_OPEN_QUOTE, /* only in SF_KEYVALUE_FABRIC_CONF */
    SF_KEYVALUE_NO_VALUE,   /* only in SF_KEYVALUE_TO_NEXT_KEY: the next key follows at once */
};

/* Both point into the line. */
struct sf_keyvalue {
    char *key;
    char *value; /* without its quotes */
};

/* Cuts the next pair out of the line at `*cursor`, in place, and moves the cursor past it. */
enum sf_keyvalue_token sf_keyvalue_next(char **cursor, enum sf_keyvalue_syntax syntax,
                                        struct sf_keyvalue *pair);

#endif
