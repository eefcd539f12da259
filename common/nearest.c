#include "common/nearest.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_NAME = 96 };

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_NAME + 1] = { 0 };

    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t gap = MIN(above[j], row[j - 1]) + 1;
            size_t replace = above[j - 1] + !same(a[i - 1], b[j - 1]);

            row[j] = MIN(gap, replace);
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t typed_length = strlen(nearest->typed), length = strlen(candidate);

    if (typed_length > LONGEST_NAME || length > LONGEST_NAME)
        return;

    size_t limit = MAX(1, (typed_length + 1) / 3);
    size_t distance = edit_distance(nearest->typed, typed_length, candidate, length);
    if (distance > limit && typed_length >= 3 && length >= 3 &&
        (strcasestr(candidate, nearest->typed) || strcasestr(nearest->typed, candidate)))
        distance = limit;
    if (distance > limit || (nearest->count && distance > nearest->distance))
        return;
    if (distance < nearest->distance)
        nearest->count = 0;
    nearest->distance = distance;
    if (nearest->count < COUNT_OF(nearest->best))
        nearest->best[nearest->count++] = candidate;
}

bool nearest_suggest(const struct nearest *nearest, struct error *err)
{
    const char *const *best = nearest->best;

    if (nearest->count == 1)
        error_remedy(err, "did you mean %s?", best[0]);
    else if (nearest->count == 2)
        error_remedy(err, "did you mean %s or %s?", best[0], best[1]);
    else if (nearest->count == 3)
        error_remedy(err, "did you mean %s, %s or %s?", best[0], best[1], best[2]);
    return nearest->count > 0;
}
