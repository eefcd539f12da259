#include "groups/metrics/warnings.h"

#include "common/log.h"
#include "groups/metrics/holders.h"

#include <stdio.h>
#include <string.h>

static bool same_reason(const struct error *a, const struct error *b)
{
    return !strcmp(a->message, b->message);
}

static bool add_row(struct arena *arena, struct warning *line, const struct metric *row)
{
    VECTOR_FOR_EACH(known, &line->rows)
        if (*known == row)
            return true;
    return VECTOR_ADD(arena, &line->rows, row);
}

bool warnings_add(struct warnings *warnings, const struct metric *row, const char *verdict,
                  const struct error *reason)
{
    VECTOR_FOR_EACH(mistake, &warnings->plan->groups.items[0]->mistakes)
        if (same_reason(*mistake, reason))
            return true;
    VECTOR_FOR_EACH(line, &warnings->lines)
        if (same_reason(line->reason, reason) && !strcmp(line->reason->remedy, reason->remedy))
            return add_row(warnings->arena, line, row);

    struct warning line = { verdict, reason };
    return add_row(warnings->arena, &line, row) &&
           VECTOR_ADD(warnings->arena, &warnings->lines, line);
}

void warnings_print(const struct warnings *warnings)
{
    VECTOR_FOR_EACH(line, &warnings->lines) {
        struct error reason = *line->reason;

        if (reason.code == EBUSY)
            holders_name(warnings->plan, &reason);

        const char *text = error_text(&reason), *name = line->rows.items[0]->name;
        const char *after_name = text_after(text, name);
        char others[64] = "";

        if (after_name && text_after(after_name, ": ")) /* the line names it already */
            text = after_name + 2;
        if (line->rows.count > 1)
            snprintf(others, sizeof others, " and %zu more", line->rows.count - 1);
        log_warning("%s%s %s: %s", name, others, line->verdict, text);
    }
}
