#include "config/values.h"

#include "common/text.h"
#include "config/config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int show_example(const struct config_reading *reading, const struct node *node)
{
    error_remedy(reading->err, "write something like %s", reading->key->example);
    return node_blame(node, reading->err);
}

int expect_kind(const struct config_reading *reading, const struct node *node, enum node_kind kind)
{
    static const char *const kinds[] = { [NODE_EMPTY] = "nothing",
                                         [NODE_TEXT] = "a single value",
                                         [NODE_LIST] = "a list",
                                         [NODE_MAPPING] = "keys with values" };

    if (node->kind == kind || (node->kind == NODE_EMPTY && kind != NODE_TEXT))
        return 0;
    return bad_value(reading, node, "expected %s, but found %s", kinds[kind], kinds[node->kind]);
}

int read_bool(const struct config_reading *reading, const struct node *node, void *field)
{
    static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };
    int rc = expect_kind(reading, node, NODE_TEXT);

    if (rc)
        return rc;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!strcasecmp(node->text, words[i])) {
            *(bool *)field = i % 2;
            return 0;
        }
    }
    node_error(node, reading->err, "\"%.40s\" is neither true nor false", node->text);
    return error_remedy(reading->err, "write true or false");
}

int read_text(const struct config_reading *reading, const struct node *node, void *field)
{
    int rc = expect_kind(reading, node, NODE_TEXT);

    if (rc)
        return rc;
    if (!*node->text)
        return bad_value(reading, node, "the text is empty");
    *(const char **)field = node->text;
    return 0;
}

int read_folder(const struct config_reading *reading, const struct node *node, void *field)
{
    int rc = read_text(reading, node, field);

    if (!rc && *node->text != '/')
        return bad_value(reading, node, "expected a folder's absolute path");
    return rc;
}

/* Units come in rising order, and end with one that has no name. */
struct unit {
    const char *name;
    int64_t size;
};

static const struct unit *largest_unit(const struct unit *unit, int64_t value)
{
    const struct unit *best = unit;

    for (; unit->name; unit++)
        if (value && value % unit->size == 0)
            best = unit;
    return best;
}

static int check_range(const struct config_reading *reading, const struct node *node, double value,
                       const struct unit *units)
{
    int64_t min = reading->key->min, max = reading->key->max;
    const struct unit *low = largest_unit(units, min), *high = largest_unit(units, max);

    if (value >= (double)min && value <= (double)max)
        return 0;
    node_error(node, reading->err, "%.40s is out of range", node->text);
    return error_remedy(reading->err, "choose from %" PRId64 "%s to %" PRId64 "%s", min / low->size,
                        low->name, max / high->size, high->name);
}

int read_duration(const struct config_reading *reading, const struct node *node, void *field)
{
    static const struct unit units[] = { { "ms", NS_PER_MS },
                                         { "s", NS_PER_S },
                                         { "m", 60 * NS_PER_S },
                                         { "h", 3600 * NS_PER_S },
                                         { 0 } };
    int rc = expect_kind(reading, node, NODE_TEXT);

    if (rc)
        return rc;
    if (text_to_duration(node->text, field, reading->err))
        return node_blame(node, reading->err);
    return check_range(reading, node, (double)*(int64_t *)field, units);
}

int read_bytes(const struct config_reading *reading, const struct node *node, void *field)
{
    static const struct unit units[] = { { "kB", 1000 },
                                         { "KiB", 1 << 10 },
                                         { "MB", 1000000 },
                                         { "MiB", 1 << 20 },
                                         { "GB", 1000000000 },
                                         { "GiB", 1 << 30 },
                                         { 0 } };
    size_t digits = strspn(node->text, "0123456789");
    const char *suffix = node->text + digits + strspn(node->text + digits, " ");
    int rc = expect_kind(reading, node, NODE_TEXT);

    if (rc)
        return rc;
    for (const struct unit *unit = units; digits && unit->name; unit++) {
        if (strcasecmp(suffix, unit->name) != 0)
            continue;

        double bytes = strtod(node->text, NULL) * (double)unit->size;
        if (!(rc = check_range(reading, node, bytes, units)))
            *(size_t *)field = (size_t)bytes;
        return rc;
    }
    return bad_value(reading, node, "\"%.40s\" is not a whole number of KiB, MiB or GiB",
                     node->text);
}

int read_count(const struct config_reading *reading, const struct node *node, void *field)
{
    static const struct unit units[] = { { "", 1 }, { 0 } };
    int rc = expect_kind(reading, node, NODE_TEXT);

    if (rc)
        return rc;
    if (!text_is_digits(node->text))
        return bad_value(reading, node, "\"%.40s\" is not a whole number", node->text);

    double count = strtod(node->text, NULL);
    if (!(rc = check_range(reading, node, count, units)))
        *(size_t *)field = (size_t)count;
    return rc;
}

static int add_cpus(const struct config_reading *reading, const struct node *node,
                    struct cpuset *cpus)
{
    struct cpuset more;
    int rc = expect_kind(reading, node, NODE_TEXT);

    if (rc)
        return rc;
    if (!cpuset_parse(&more, node->text))
        return bad_value(reading, node, "\"%.40s\" is not a list of CPUs from 0 to %d", node->text,
                         MAX_CPUS - 1);
    cpuset_unite(cpus, &more);
    return 0;
}

/* Both the kernel's 0-3,8 and YAML's [0-3, 8]. */
int read_cpus(const struct config_reading *reading, const struct node *node, void *field)
{
    int rc = 0;

    *(struct cpuset *)field = (struct cpuset){ 0 };
    if (node->kind != NODE_LIST && node->kind != NODE_EMPTY)
        return add_cpus(reading, node, field);
    for (size_t i = 0; !rc && i < node->children.count; i++)
        rc = add_cpus(reading, &node->children.items[i], field);
    return rc;
}

/* A list of texts, of which `compare` finds no two the same. */
static int expect_texts(const struct config_reading *reading, const struct node *list,
                        int (*compare)(const char *, const char *))
{
    const char *text;
    int rc = expect_kind(reading, list, NODE_LIST);

    if (rc)
        return rc;
    VECTOR_FOR_EACH(item, &list->children) {
        if ((rc = read_text(reading, item, &text)))
            return rc;
        for (const struct node *earlier = list->children.items; earlier < item; earlier++) {
            if (compare(earlier->text, item->text))
                continue;
            node_error(item, reading->err, "duplicate entry \"%.64s\"", item->text);
            return error_remedy(reading->err, "list each entry once");
        }
    }
    return 0;
}

int read_paths(const struct config_reading *reading, const struct node *node, void *field)
{
    struct names paths = { 0 };
    int rc = expect_texts(reading, node, strcmp);

    if (rc || node->kind == NODE_EMPTY)
        return rc;
    VECTOR_FOR_EACH(item, &node->children)
        if (!VECTOR_ADD(reading->arena, &paths, item->text))
            return error_no_memory(reading->err);
    *(struct names *)field = paths;
    return 0;
}

int read_names(const struct config_reading *reading, const struct node *node, void *field)
{
    struct config_names names = { 0 };
    int rc = expect_texts(reading, node, strcasecmp);

    if (rc || node->kind == NODE_EMPTY)
        return rc;
    VECTOR_FOR_EACH(item, &node->children)
        if (!VECTOR_ADD(reading->arena, &names, (struct config_name){ item->text, item->origin }))
            return error_no_memory(reading->err);
    *(struct config_names *)field = names;
    return 0;
}
