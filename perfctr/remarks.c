#include "perfctr/remarks.h"

#include "common/log.h"

#include <stdio.h>
#include <string.h>

static bool same_reason(const struct error *a, const struct error *b)
{
    return !strcmp(a->message, b->message);
}

bool remarks_add(struct remarks *remarks, const struct metric *row, const char *verdict,
                 const struct error *reason)
{
    VECTOR_FOR_EACH(mistake, &remarks->group->mistakes)
        if (same_reason(*mistake, reason))
            return true;
    VECTOR_FOR_EACH(line, &remarks->lines)
        if (same_reason(line->reason, reason)) {
            line->row_count += line->last != row;
            line->last = row;
            return true;
        }
    return VECTOR_ADD(remarks->arena, &remarks->lines,
                      (struct remark){ verdict, reason, row, row, 1 });
}

void remarks_print(const struct remarks *remarks)
{
    VECTOR_FOR_EACH(line, &remarks->lines) {
        const char *text = error_text(line->reason), *name = line->first->name;
        const char *after_name = text_after(text, name);
        char others[64] = "";

        if (after_name && text_after(after_name, ": ")) /* the line names it already */
            text = after_name + 2;
        if (line->row_count > 1)
            snprintf(others, sizeof others, " and %zu more", line->row_count - 1);
        log_warning("%s%s %s: %s", name, others, line->verdict, text);
    }
}
