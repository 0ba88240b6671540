/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Text as people save it: in UTF-16 from a Windows shell, or with what terminals, editors and web
 * pages add. All that we read in it is ASCII. Any other encoding passes through as bytes.
 */
#ifndef SF_UTIL_SAVED_TEXT_H
#define SF_UTIL_SAVED_TEXT_H

#include "plugin/core/util/error.h"

/* The length of the UTF-8 byte-order mark that starts `text`, or 0. It reads past no NUL. */
size_t sf_saved_text_bom_length(const char *text, size_t length);

/*
 * A command's output, held whole. Returns a copy, which the caller frees, with '\n' line ends,
 * plain spaces and apostrophes, and no byte-order marks or escape codes (even those that pasting
 * has mangled). UTF-16 needs no mark, and its characters beyond ASCII become spaces. NULL, with a
 * message, if memory ran out or the text holds NULs; `path` is for that message.
 */
char *sf_saved_text_read(const char *bytes, size_t length, const char *path,
                         struct sf_error *error);

/*
 * The rest is for a fabric dump, which is too large to hold: ask the encoding of the first chunk,
 * decode each chunk if there is one, and clean those lines that need it.
 */

/* iconv's name for the encoding that a UTF-16 byte-order mark declares; NULL if there is none. */
const char *sf_saved_text_encoding(const char *bytes, size_t length);

/*
 * Decodes in place and updates `length`, which must be even in all chunks but the last. `chunk`
 * has room for one byte more. Byte-order marks are dropped, and characters beyond Latin-1 become
 * '?'. Returns 0, or -1 with a message.
 */
int sf_saved_text_decode_chunk(const char *encoding, char *chunk, size_t *length,
                               struct sf_error *error);

/* A line that holds none of these bytes needs no cleaning. */
#define SF_SAVED_TEXT_DIRTY_BYTES "\033\x1a\xc2\xe2\xef"

/* Drops escape codes and byte-order marks and makes spaces, quotes and dashes plain, in place. */
void sf_saved_text_clean_line(char *line);

#endif
