/* The lines of a group file. */
#include "groups/group_file.h"

#include <ctype.h>
#include <string.h>

enum section { SECTION_NONE, SECTION_EVENTS, SECTION_METRICS, SECTION_HELP, SECTION_SKIPPED };

struct group_parser {
    const struct group_reader *reader;
    struct group_file *file;
    enum section section;
    enum section interrupted; /* by a blank line */
    const char *origin;
    bool exports;
    struct error *err;
};

static int add_event(struct group_parser *p, char *line, bool hidden)
{
    struct event_specs *events = &p->file->events;
    const char *label = text_next_word(&line), *event = text_next_word(&line);

    if (!event) {
        error_record(p->err, EINVAL, "an event needs two words");
        return error_remedy(p->err, "write COUNTER EVENT, as in PMC0 BR_INST_RETIRED_ALL_BRANCHES");
    }

    int rc = event_specs_add(events, p->reader->arena, event, label, p->err);
    if (!rc) {
        events->items[events->count - 1].origin = p->origin;
        events->items[events->count - 1].hidden = hidden;
    }
    return rc;
}

static int add_formula(struct group_parser *p, char *line, enum formula_role role)
{
    struct formula_line formula = { role, .origin = p->origin };

    for (const char *word; (word = text_next_word(&line));)
        if (!VECTOR_ADD(p->reader->arena, &formula.words, word))
            return error_no_memory(p->err);
    if (formula.words.count < (role == ROLE_METRIC ? 1 : 2))
        return error_set(p->err, EINVAL, "the line needs a name and a formula");
    if (formula.words.count > MAX_FORMULA_WORDS)
        return error_set(p->err, E2BIG, "a line is limited to %d words", MAX_FORMULA_WORDS);
    if (p->file->formulas.count == MAX_GROUP_FORMULAS)
        return error_set(p->err, E2BIG, "a group is limited to %d formulas", MAX_GROUP_FORMULAS);
    p->exports |= role == ROLE_EXPORT;
    formula.name = formula.words.items[0];
    return VECTOR_ADD(p->reader->arena, &p->file->formulas, formula) ? 0 : error_no_memory(p->err);
}

/* The rest of a line that starts with the keyword, or NULL. Help text and metric names may well
 * start with "Long" or "Short", so inside a section only capitals in column 1 make a keyword that
 * has text after it. */
static char *after_keyword(const struct group_parser *p, char *line, const char *keyword)
{
    char *word = text_trim(line);
    size_t length = strlen(keyword);

    if (strncasecmp(word, keyword, length) != 0 || (word[length] && !strchr(" \t:", word[length])))
        return NULL;

    char *rest = text_trim(word + length + (word[length] == ':'));
    bool between = p->section == SECTION_NONE && p->interrupted != SECTION_METRICS;
    bool alone = !*rest && p->section != SECTION_HELP;
    return text_after(line, keyword) || between || alone ? rest : NULL;
}

static bool take_section_keyword(struct group_parser *p, char *line)
{
    static const struct {
        const char *name;
        enum section section;
    } keywords[] = { { "EVENTSET", SECTION_EVENTS },
                     { "METRICS", SECTION_METRICS },
                     { "LONG", SECTION_HELP },
                     { "LUA", SECTION_SKIPPED } };
    const char *summary = after_keyword(p, line, "SHORT");

    if (summary && !p->file->summary)
        p->file->summary = summary;
    if (summary)
        return true;
    if (after_keyword(p, line, "REQUIRE_NOHT"))
        return p->file->needs_smt_off = true;
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (after_keyword(p, line, keywords[i].name)) {
            p->section = keywords[i].section;
            p->interrupted = SECTION_NONE;
            return true;
        }
    return false;
}

static int parse_section_line(struct group_parser *p, char *line, enum section section)
{
    if (section == SECTION_EVENTS)
        return add_event(p, line, false);
    if (section == SECTION_METRICS)
        return add_formula(p, line, ROLE_METRIC);
    if (section == SECTION_HELP && !VECTOR_ADD(p->reader->arena, &p->file->help, line))
        return error_no_memory(p->err);
    return 0;
}

/* After a blank line LIKWID ignores what it finds. Here the section goes on, since dropping the
 * line would lose an event or a metric, unless the line is plainly a ruler or a remark. A lone word
 * may be a mistyped keyword. */
static bool continues_section(enum section section, const char *text)
{
    size_t first_word = strcspn(text, " \t");

    if (section != SECTION_EVENTS)
        return text[strspn(text, "-=*_~/ \t")] != '\0';
    return isalpha((unsigned char)*text) &&
           (!text[first_word] || strcspn(text, "0123456789") < first_word ||
            !strncasecmp(text + first_word - (first_word < 3 ? first_word : 3), "FIX", 3));
}

static int parse_content(struct group_parser *p, char *line)
{
    char *rest;

    if (p->section == SECTION_HELP || p->section == SECTION_SKIPPED)
        return parse_section_line(p, line, p->section);
    if ((rest = after_keyword(p, line, "INCLUDE")))
        return p->reader->include(p->reader, rest, p->err);
    if ((rest = after_keyword(p, line, "DEFINE")))
        return add_formula(p, rest, ROLE_DEFINITION);
    if ((rest = after_keyword(p, line, "EXPORT")))
        return add_formula(p, rest, ROLE_EXPORT);
    if ((rest = after_keyword(p, line, "ALSO")))
        return add_formula(p, rest, ROLE_SIDE_EXPORT);
    if ((rest = after_keyword(p, line, "NOTE")))
        return VECTOR_ADD(p->reader->arena, &p->file->notes, rest) ? 0 : error_no_memory(p->err);
    if ((rest = after_keyword(p, line, "HIDDEN")))
        return add_event(p, rest, true);
    if (p->section == SECTION_NONE && continues_section(p->interrupted, text_trim(line)))
        p->section = p->interrupted;
    return parse_section_line(p, line, p->section);
}

static int parse_line(struct group_parser *p, char *line)
{
    const char *text = text_trim(line);

    if (*text == '#' && (text == line || p->section != SECTION_HELP))
        return 0;
    if (!*text && p->section != SECTION_HELP) {
        if (p->section != SECTION_NONE)
            p->interrupted = p->section;
        p->section = SECTION_NONE;
        return 0;
    }
    return take_section_keyword(p, line) ? 0 : parse_content(p, line);
}

int group_file_parse(const struct group_reader *reader, struct lines *lines, struct error *err)
{
    struct group_parser p = { reader, reader->file, .err = err };

    for (char *line; (line = lines_next(lines));) {
        p.origin = arena_printf(reader->arena, "%s:%d", reader->path, lines->number);
        if (!p.origin)
            return error_no_memory(err);
        if (parse_line(&p, line))
            return catalogue_blame(err, p.origin);
    }
    if (reader->built_in || p.exports)
        return 0;
    VECTOR_FOR_EACH(formula, &p.file->formulas) {
        const char *line_number = text_after(formula->origin, reader->path);
        formula->self_exported |=
            formula->role == ROLE_METRIC && line_number && *line_number == ':';
    }
    return 0;
}
