#include "agent/series/metric_name.h"

#include "common/buffer.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>

static const struct unit_word {
    const char *written, *name, *divisor_name;
    double scale;
    enum { MEASURE, COUNTABLE, INTENSIVE } kind;
} units[] = {
    { "s", "seconds", "second", 1 },
    { "sec", "seconds", "second", 1 },
    { "J", "joules", "joule", 1 },
    { "W", "watts", "watt", 1 },
    { "Bytes", "bytes", "byte", 1, COUNTABLE },
    { "Byte", "bytes", "byte", 1, COUNTABLE },
    { "B", "bytes", "byte", 1, COUNTABLE },
    { "FLOP", "flops", "flop", 1, COUNTABLE },
    { "UOPS", "uops", "uop", 1, COUNTABLE },
    { "1", "", "", 1, COUNTABLE },
    { "Hz", "hertz", "hertz", 1, INTENSIVE },
    { "V", "volts", "volt", 1, INTENSIVE },
    { "C", "celsius", "celsius", 1, INTENSIVE },
    { "%", "ratio", "ratio", 0.01, INTENSIVE },
};

static const struct {
    const char *written;
    double scale;
} prefixes[] = {
    { "", 1 },     { "Ki", 0x1p10 }, { "Mi", 0x1p20 }, { "Gi", 0x1p30 },
    { "k", 1e3 },  { "K", 1e3 },     { "M", 1e6 },     { "G", 1e9 },
    { "T", 1e12 }, { "m", 1e-3 },    { "u", 1e-6 },    { "n", 1e-9 },
};

/* Each run of ASCII letters and digits becomes a word in lower case. */
static void add_words(struct buffer *name, const char *text)
{
    for (bool in_word = false; *text; text++) {
        bool plain = isascii(*text) && isalnum((unsigned char)*text);

        if (plain && !in_word && name->length)
            buffer_add_char(name, '_');
        if (plain)
            buffer_add_char(name, (char)tolower((unsigned char)*text));
        in_word = plain;
    }
}

static bool ends_with_word(const struct buffer *name, const char *word)
{
    const char *last = strrchr(buffer_text(name), '_');

    return last && !strcmp(last + 1, word);
}

/* "Mb" is not "MB", and "mbytes" and "mhz" are surely not thousandths: these stay as written. */
static bool is_unit(const char *base, double prefix, const struct unit_word *unit)
{
    if (prefix < 1 && unit->kind == COUNTABLE)
        return false;
    return !(unit->written[1] && prefix >= 1 ? strcasecmp : strcmp)(base, unit->written);
}

/* Adds one side of a unit's slash in base units. */
static void add_unit_part(struct buffer *name, const char *written, bool divides,
                          struct derived_name *result)
{
    for (size_t p = 0; p < COUNT_OF(prefixes); p++) {
        const char *base = text_after(written, prefixes[p].written);

        for (const struct unit_word *unit = units; base && unit < units + COUNT_OF(units); unit++) {
            double scale = prefixes[p].scale * unit->scale;

            if (!is_unit(base, prefixes[p].scale, unit))
                continue;
            if (divides || !ends_with_word(name, unit->name))
                add_words(name, divides ? unit->divisor_name : unit->name);
            result->scale *= divides ? 1 / scale : scale;
            result->intensive |= unit->kind == INTENSIVE;
            return;
        }
    }
    add_words(name, written);
}

static void add_unit(struct buffer *name, char *unit, struct derived_name *result)
{
    for (bool divides = false; unit; divides = true) {
        add_words(name, divides ? "per" : "");
        add_unit_part(name, text_trim(strsep(&unit, "/")), divides, result);
    }
}

struct derived_name metric_name_derive(struct arena *arena, const char *group, const char *text)
{
    static const char *const prometheus_suffixes[] = { "total", "count", "sum", "bucket" };
    struct derived_name result = { .scale = 1 };
    struct buffer name = { 0 };
    char *words = arena_copy(arena, text), *unit = words ? strrchr(words, '[') : NULL;

    if (!words)
        return result;
    if (unit) {
        *unit++ = '\0';
        unit[strcspn(unit, "]")] = '\0';
    }
    add_words(&name, group);
    add_words(&name, words);
    add_unit(&name, unit, &result);

    bool reserved = !name.length;
    for (size_t i = 0; i < COUNT_OF(prometheus_suffixes); i++)
        reserved |= ends_with_word(&name, prometheus_suffixes[i]) ||
                    !strcmp(buffer_text(&name), prometheus_suffixes[i]);
    if (reserved)
        add_words(&name, "value");

    result.name = name.failed ? NULL : arena_copy(arena, name.data);
    buffer_free(&name);
    return result;
}
