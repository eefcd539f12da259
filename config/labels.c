/* The reader of the site's labels. */
#include "config/values.h"

#include "common/snapshot/label_names.h"
#include "config/config.h"

#include <ctype.h>
#include <string.h>

enum { MAX_LABELS = 32, MAX_NAME_BYTES = 64, MAX_VALUE_BYTES = 256 };

static bool is_valid_name(const char *name)
{
    return *name >= 'a' && *name <= 'z' && strlen(name) <= MAX_NAME_BYTES &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static int refuse_name(const struct node *label, struct error *err)
{
    char mended[MAX_NAME_BYTES + 1] = "";
    const char *name = label->key + strspn(label->key, "_");

    for (size_t i = 0; name[i] && i < MAX_NAME_BYTES; i++)
        mended[i] = isalnum((unsigned char)name[i]) ? (char)tolower((unsigned char)name[i]) : '_';
    node_error(label, err, "a label's name is a lower-case letter, then up to %d of a-z, 0-9 and _",
               MAX_NAME_BYTES - 1);
    if (!is_valid_name(mended) || label_name_owner(mended))
        return error_remedy(err, "choose a name such as cluster or rack_row");
    return error_remedy(err, "did you mean %s?", mended);
}

static int check_label(const struct node *label, struct error *err)
{
    if (!is_valid_name(label->key))
        return refuse_name(label, err);
    if (label_name_owner(label->key)) {
        node_error(label, err, "%s uses this name itself", label_name_owner(label->key));
        return error_remedy(err, "choose another, such as site_%s", label->key);
    }
    if (label->kind != NODE_TEXT || !*label->text) {
        node_error(label, err, "a label needs a single value that is not empty");
        return error_remedy(err, "write NAME: VALUE, with a space after the colon");
    }
    if (strlen(label->text) > MAX_VALUE_BYTES)
        return node_error(label, err, "the value is longer than %d bytes", MAX_VALUE_BYTES);
    return 0;
}

int read_labels(const struct config_reading *reading, const struct node *node, void *field)
{
    struct config *config = field;
    int rc = expect_kind(reading, node, NODE_MAPPING);

    if (rc || node->kind == NODE_EMPTY)
        return rc;

    /* A new list, since the earlier files' must outlast a failure. */
    __typeof__(config->labels) earlier = config->labels;
    memset(&config->labels, 0, sizeof config->labels);
    VECTOR_FOR_EACH(label, &earlier)
        if (!node_member(node, label->key) && !VECTOR_ADD(reading->arena, &config->labels, *label))
            return error_no_memory(reading->err);
    if (config->labels.count + node->children.count > MAX_LABELS)
        return node_error(node, reading->err, "there are more than %d", MAX_LABELS);
    VECTOR_FOR_EACH(label, &node->children) {
        if ((rc = check_label(label, reading->err)))
            return rc;
        if (!VECTOR_ADD(reading->arena, &config->labels, (struct label){ label->key, label->text }))
            return error_no_memory(reading->err);
    }
    return 0;
}
