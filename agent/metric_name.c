#include "agent/metric_name.h"

#include "common/buffer.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>

static const struct unit_word {
    const char *written, *name, *divisor_name;
    double scale;
} units[] = {
    { "s", "seconds", "second", 1 }, { "sec", "seconds", "second", 1 },
    { "Bytes", "bytes", "byte", 1 }, { "Byte", "bytes", "byte", 1 },
    { "B", "bytes", "byte", 1 },     { "FLOP", "flops", "flop", 1 },
    { "UOPS", "uops", "uop", 1 },    { "Hz", "hertz", "hertz", 1 },
    { "J", "joules", "joule", 1 },   { "W", "watts", "watt", 1 },
    { "V", "volts", "volt", 1 },     { "C", "celsius", "celsius", 1 },
    { "%", "ratio", "ratio", 0.01 }, { "1", "", "", 1 },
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

/* Adds one side of a unit's slash in base units, and returns its scale. */
static double add_unit_part(struct buffer *name, const char *written, bool divides)
{
    for (size_t p = 0; p < COUNT_OF(prefixes); p++) {
        const char *base = text_after(written, prefixes[p].written);

        for (const struct unit_word *unit = units; base && unit < units + COUNT_OF(units); unit++) {
            if (strcasecmp(base, unit->written) != 0)
                continue;
            if (divides || !ends_with_word(name, unit->name))
                add_words(name, divides ? unit->divisor_name : unit->name);
            return prefixes[p].scale * unit->scale;
        }
    }
    add_words(name, written);
    return 1;
}

static double add_unit(struct buffer *name, char *unit)
{
    double scale = add_unit_part(name, text_trim(strsep(&unit, "/")), false);

    while (unit) {
        add_words(name, "per");
        scale /= add_unit_part(name, text_trim(strsep(&unit, "/")), true);
    }
    return scale;
}

const char *metric_name_derive(struct arena *arena, const char *group, const char *text,
                               double *scale)
{
    static const char *const prometheus_suffixes[] = { "total", "count", "sum", "bucket" };
    struct buffer name = { 0 };
    char *words = arena_copy(arena, text), *unit = words ? strrchr(words, '[') : NULL;

    if (!words)
        return NULL;
    if (unit) {
        *unit++ = '\0';
        unit[strcspn(unit, "]")] = '\0';
    }
    add_words(&name, group);
    add_words(&name, words);
    *scale = unit ? add_unit(&name, unit) : 1;

    bool reserved = !name.length;
    for (size_t i = 0; i < COUNT_OF(prometheus_suffixes); i++)
        reserved |= ends_with_word(&name, prometheus_suffixes[i]) ||
                    !strcmp(buffer_text(&name), prometheus_suffixes[i]);
    if (reserved)
        add_words(&name, "value");

    const char *result = name.failed ? NULL : arena_copy(arena, name.data);
    buffer_free(&name);
    return result;
}
