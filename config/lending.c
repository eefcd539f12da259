/* The exemptions from lending. */
#include "config/values.h"

#include "common/text.h"
#include "config/config.h"

#include <string.h>

int read_uids(const struct config_reading *reading, const struct node *node, void *field)
{
    struct config_names words = { 0 };
    struct config_uids uids = { 0 };
    int rc = read_names(reading, node, &words);

    if (rc || node->kind == NODE_EMPTY)
        return rc;
    VECTOR_FOR_EACH(item, &node->children) {
        uint64_t uid;

        if (!text_to_u64(item->text, 10, &uid) || uid >= UINT32_MAX)
            return bad_value(reading, item, "expected a user's number, as `id -u` prints it");
        if (!VECTOR_ADD(reading->arena, &uids, (uid_t)uid))
            return error_no_memory(reading->err);
    }
    *(struct config_uids *)field = uids;
    return 0;
}

int read_programs(const struct config_reading *reading, const struct node *node, void *field)
{
    int rc = read_names(reading, node, field);

    for (size_t i = 0; !rc && i < node->children.count; i++)
        if (strchr(node->children.items[i].text, '/'))
            rc = bad_value(reading, &node->children.items[i],
                           "expected a program's name without its folder");
    return rc;
}

bool lending_exempts_uid(const struct lending_settings *settings, uid_t uid)
{
    VECTOR_FOR_EACH(exempt, &settings->exempt_uids)
        if (*exempt == uid)
            return true;
    return false;
}
