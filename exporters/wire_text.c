#include "exporters/wire_text.h"

#include <inttypes.h>
#include <math.h>

void wire_add_number(struct buffer *out, double value)
{
    if (fabs(value) >= 1e15)
        buffer_printf(out, "%.0f", value);
    else if (value == trunc(value))
        buffer_printf(out, "%" PRId64, (int64_t)value); /* quicker, and never "-0" */
    else
        buffer_printf(out, "%.15g", value);
}

/* The bytes of the character that starts here, or 0 if they break RFC 3629. */
static size_t utf8_length(const unsigned char *bytes)
{
    unsigned char first = bytes[0];
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    /* The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF. */
    int low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    int high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;

    if (first < 0x80)
        return 1;
    if (first < 0xc2 || first > 0xf4 || bytes[1] < low || bytes[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

void wire_add_text(struct buffer *out, const char *text, wire_escape *escape)
{
    const char *kept = text;

    while (*text) {
        size_t length = utf8_length((const unsigned char *)text);
        const char *replacement = length == 1 ? escape(*text) : length ? NULL : "_";

        if (!replacement) {
            text += length;
            continue;
        }
        buffer_append(out, kept, (size_t)(text - kept));
        buffer_add(out, replacement);
        kept = ++text;
    }
    buffer_append(out, kept, (size_t)(text - kept));
}
