/* Reading text that people wrote. The cutting functions work in place. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct lines {
    char *next;
    int number; /* of the line that lines_next() returned last, from 1 */
};

/* Copies a file's bytes into the arena and skips a UTF-8 BOM. Refuses what is not text. */
int lines_open(struct lines *lines, struct arena *arena, const char *bytes, size_t length,
               struct error *err);
/* The next line without its ending (LF, CRLF or CR) and trailing blanks, or NULL. */
char *lines_next(struct lines *lines);

char *text_trim(char *text);
/* Cuts off the next word that blanks or tabs delimit; NULL when none is left. */
char *text_next_word(char **cursor);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_is_digits(const char *text);
/* Each word of the list has a blank on both sides. */
bool text_has_word(const char *list, const char *word);

/* strtod() with a decimal point, whatever locale the library's host has set. */
double text_read_double(const char *text, char **end);
/* The whole text must be a number without a sign. Base 0 means decimal or 0x-hexadecimal. */
bool text_to_u64(const char *text, int base, uint64_t *value);
/* A number and one of us, ms, s, m, h or d, such as "1.5s". */
int text_to_duration(const char *text, int64_t *ns, struct error *err);
