#include "config/document.h"

#include <string.h>
#include <sys/param.h>
#include <yaml.h>

struct yaml_reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    const char *name, *bytes;
    size_t length, node_count;
    struct arena *arena;
    struct error *err;
};

int node_blame(const struct node *node, struct error *err)
{
    if (node->key)
        error_prefix(err, "%.64s", node->key);
    return error_prefix(err, "%s", node->origin);
}

/* The place is the current event's. */
static int refuse(struct yaml_reader *reader, const char *message, const char *remedy)
{
    error_record(reader->err, EINVAL, "%s:%zu: %s", reader->name, reader->event.start_mark.line + 1,
                 message);
    return error_remedy(reader->err, "%s", remedy);
}

static size_t line_at_offset(const char *bytes, size_t offset)
{
    size_t line = 0;

    for (size_t i = 0; i < offset; i++)
        line += bytes[i] == '\n';
    return line;
}

static bool line_contains(const struct yaml_reader *reader, size_t line, const char *part)
{
    const char *start = reader->bytes, *end = start + reader->length, *newline;

    while ((newline = memchr(start, '\n', (size_t)(end - start))) && line--)
        start = newline + 1;
    return memmem(start, (size_t)((newline ? newline : end) - start), part, strlen(part));
}

/* libyaml says what it expected. The usual causes show in the line itself. */
static int explain_syntax(struct yaml_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    struct error *err = reader->err;

    if (parser->error == YAML_MEMORY_ERROR)
        return error_no_memory(err);
    if (parser->error == YAML_READER_ERROR) {
        error_record(err, EINVAL, "%s:%zu: %s", reader->name,
                     line_at_offset(reader->bytes, MIN(parser->problem_offset, reader->length)) + 1,
                     parser->problem);
        return error_remedy(err, "save the file as UTF-8 text");
    }

    size_t line = parser->problem_mark.line, start = parser->context_mark.line;
    error_record(err, EINVAL, "%s:%zu: not valid YAML: %s", reader->name, line + 1,
                 parser->problem);
    if (parser->context && start != line)
        error_record(err, EINVAL, "%s, %s from line %zu", err->message, parser->context, start + 1);
    if (line_contains(reader, line, "\t"))
        return error_remedy(err, "this line has a tab: use spaces");
    if (line_contains(reader, line, "```"))
        return error_remedy(err, "remove the Markdown fence (```)");
    if (line_contains(reader, line, "]:"))
        return error_remedy(err, "put an IPv6 address in quotes, as in \"[::1]:19476\"");
    return error_remedy(err, "check the indentation, the quotes and brackets, and that a space "
                             "follows each key's colon, here and in the line before");
}

static int advance(struct yaml_reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? 0 : explain_syntax(reader);
}

static bool has_tag(const yaml_event_t *event)
{
    return (event->type == YAML_SCALAR_EVENT && event->data.scalar.tag) ||
           (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.tag) ||
           (event->type == YAML_MAPPING_START_EVENT && event->data.mapping_start.tag);
}

static int read_scalar(struct yaml_reader *reader, struct node *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    bool empty = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                 (!*text || !strcmp(text, "~") || !strcasecmp(text, "null"));

    if (strlen(text) != reader->event.data.scalar.length)
        return refuse(reader, "a text holds a NUL character", "remove it");
    node->kind = empty ? NODE_EMPTY : NODE_TEXT;
    node->text = arena_copy(reader->arena, text);
    return node->text ? 0 : error_no_memory(reader->err);
}

static int read_node(struct yaml_reader *reader, struct node *node, int depth);

/* Gives the member its key and the key's place, and moves on to its value. */
static int read_key(struct yaml_reader *reader, const struct node *mapping, struct node *member,
                    int depth)
{
    struct node key = { 0 };
    int rc = read_node(reader, &key, depth);

    if (rc)
        return rc;
    if (key.kind == NODE_LIST || key.kind == NODE_MAPPING)
        return node_error(&key, reader->err, "a key must be a name, not a list or a mapping");
    if (!strcmp(key.text, "<<"))
        return refuse(reader, "merge keys (<<) are not supported", "write the keys out");
    VECTOR_FOR_EACH(earlier, &mapping->children) {
        if (strcmp(earlier->key, key.text) != 0)
            continue;
        node_error(&key, reader->err, "duplicate key \"%.64s\"", key.text);
        return error_remedy(reader->err, "remove this key, or merge it with the same key at %s",
                            earlier->origin);
    }
    *member = (struct node){ .key = key.text, .origin = key.origin };
    return advance(reader);
}

static int read_children(struct yaml_reader *reader, struct node *parent, int depth)
{
    yaml_event_type_t end =
        parent->kind == NODE_LIST ? YAML_SEQUENCE_END_EVENT : YAML_MAPPING_END_EVENT;
    int rc;

    if (depth > DOCUMENT_MAX_DEPTH)
        return node_error(parent, reader->err, "nested more than %d levels deep",
                          DOCUMENT_MAX_DEPTH);
    while (!(rc = advance(reader)) && reader->event.type != end) {
        struct node child = { .key = parent->key };

        if (parent->kind == NODE_MAPPING && (rc = read_key(reader, parent, &child, depth)))
            return rc;
        if ((rc = read_node(reader, &child, depth)))
            return rc;
        if (!VECTOR_ADD(reader->arena, &parent->children, child))
            return error_no_memory(reader->err);
    }
    return rc;
}

/* Reads from the current event to the node's last one. */
static int read_node(struct yaml_reader *reader, struct node *node, int depth)
{
    const yaml_event_t *event = &reader->event;

    node->text = "";
    if (!node->origin)
        node->origin =
            arena_printf(reader->arena, "%s:%zu", reader->name, event->start_mark.line + 1);
    if (!node->origin)
        return error_no_memory(reader->err);
    if (++reader->node_count > DOCUMENT_MAX_NODES)
        return node_error(node, reader->err, "the file has more than %d keys and values",
                          DOCUMENT_MAX_NODES);
    if (event->type == YAML_ALIAS_EVENT)
        return refuse(reader, "aliases (*name) are not supported", "write the value out");
    if (has_tag(event))
        return refuse(reader, "tags (!name) are not supported",
                      "remove the tag, or put the text in quotes");
    if (event->type == YAML_SCALAR_EVENT)
        return read_scalar(reader, node);
    node->kind = event->type == YAML_SEQUENCE_START_EVENT ? NODE_LIST : NODE_MAPPING;
    return read_children(reader, node, depth + 1);
}

static int read_stream(struct yaml_reader *reader, struct node *root)
{
    int rc;

    while (!(rc = advance(reader)) && reader->event.type != YAML_STREAM_END_EVENT) {
        struct node document = { 0 };

        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if ((rc = advance(reader)) || (rc = read_node(reader, &document, 0)))
            return rc;
        if (document.kind == NODE_EMPTY)
            continue;
        if (root->kind != NODE_EMPTY) {
            node_error(&document, reader->err, "a second YAML document starts here");
            return error_remedy(reader->err, "remove the line with ---");
        }
        *root = document;
    }
    return rc;
}

void document_check_blanks(const char *bytes, size_t length, struct error *err)
{
    for (size_t i = 0; i + 1 < length; i++) {
        if (memcmp(bytes + i, "\xc2\xa0", 2) != 0 || (i && !strchr(":- \n", bytes[i - 1])))
            continue;
        error_remedy(err,
                     "line %zu has a no-break space, as in text from a web page: use a plain one",
                     line_at_offset(bytes, i) + 1);
        return;
    }
}

int document_parse(struct node *root, struct arena *arena, const char *name, const char *bytes,
                   size_t length, struct error *err)
{
    struct yaml_reader reader = {
        .name = name, .bytes = length ? bytes : "", .length = length, .arena = arena, .err = err
    };

    *root = (struct node){ .kind = NODE_EMPTY, .origin = name, .text = "" };
    if (length > DOCUMENT_MAX_BYTES)
        return error_set(err, EFBIG, "%s: larger than a config's limit of %d KiB", name,
                         DOCUMENT_MAX_BYTES / 1024);
    if (!yaml_parser_initialize(&reader.parser))
        return error_no_memory(err);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)reader.bytes, length);

    int rc = read_stream(&reader, root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return rc;
}

const struct node *node_member(const struct node *mapping, const char *key)
{
    VECTOR_FOR_EACH(member, &mapping->children)
        if (!strcmp(member->key, key))
            return member;
    return NULL;
}
