/* The readers of the endpoint's access rules. */
#include "config/values.h"

#include "common/endpoints.h"

#include <string.h>

enum { MAX_RANGES = 256 };

/* An empty list could mean everybody or nobody, so it does not keep the default as others do. */
int read_ranges(const struct config_reading *reading, const struct node *node, void *field)
{
    struct address_ranges ranges = { 0 };
    struct address_range range;
    const char *text;
    int rc = expect_kind(reading, node, NODE_LIST);

    if (rc)
        return rc;
    if (!node->children.count) {
        node_error(node, reading->err, "the list is empty");
        return error_remedy(reading->err,
                            "name a range, or leave the key out to allow every address");
    }
    if (node->children.count > MAX_RANGES)
        return node_error(node, reading->err, "there are more than %d entries", MAX_RANGES);
    VECTOR_FOR_EACH(item, &node->children) {
        if ((rc = read_text(reading, item, &text)))
            return rc;
        if (address_range_parse(&range, text, reading->err))
            return node_blame(item, reading->err);
        if (!VECTOR_ADD(reading->arena, &ranges, range))
            return error_no_memory(reading->err);
    }
    *(struct address_ranges *)field = ranges;
    return 0;
}

/* Names are told apart by their case, as paths are. */
int read_local_users(const struct config_reading *reading, const struct node *node, void *field)
{
    struct local_access *local = field;

    local->all = node->kind == NODE_TEXT && !strcasecmp(node->text, "all");
    return local->all ? 0 : read_paths(reading, node, &local->users);
}

/* The message does not quote the value, which may be the secret itself in place of its file. */
int read_credential_path(const struct config_reading *reading, const struct node *node, void *field)
{
    int rc = read_text(reading, node, field);

    if (!rc && *node->text != '/')
        return bad_value(reading, node, "expected a file's absolute path");
    return rc;
}

int read_login_name(const struct config_reading *reading, const struct node *node, void *field)
{
    int rc = read_text(reading, node, field);

    if (!rc && strchr(node->text, ':'))
        return bad_value(reading, node, "basic authentication allows no colon in the name");
    return rc;
}
