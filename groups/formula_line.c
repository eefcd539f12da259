/* Where a line's name ends and its formula begins. LIKWID takes the last word, which misreads a
 * formula with blanks. Here the formula goes on leftwards for as long as it is unfinished. */
#include "groups/formula/steps.h"
#include "groups/group_file.h"

#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS
#define OPERATORS "+-*/^%"

static bool is_in(char character, const char *set)
{
    return character && strchr(set, character);
}

static bool mentions(const char *word, const char *name)
{
    size_t length = strcspn(name, ":");

    for (const char *at = word; *at; at++)
        if ((at == word || !is_in(at[-1], NAME_CHARACTERS)) && !strncasecmp(at, name, length) &&
            !is_in(at[length], NAME_CHARACTERS))
            return true;
    return false;
}

static bool mentions_counter(const struct group_file *file, const char *word)
{
    VECTOR_FOR_EACH(event, &file->events)
        if (event->counter && mentions(word, event->counter))
            return true;
    return false;
}

/* True unless the word is more likely the end of a name, as in "Hit rate %" and "Total time*". */
static bool is_operand(const struct group_file *file, const char *word)
{
    VECTOR_FOR_EACH(line, &file->formulas)
        if (line->role == ROLE_DEFINITION && mentions(word, line->name))
            return true;
    return mentions_counter(file, word) || !word[strspn(word, DIGITS ".eE()," OPERATORS)] ||
           strstr(word, "/time") || strstr(word, "*time") || mentions(word, "inverseClock");
}

static bool ends_in_function(const char *word)
{
    const char *end = word + strlen(word), *name = end;

    while (name > word && is_in(name[-1], NAME_CHARACTERS))
        name--;

    const struct function *function = formula_find_function(name, (size_t)(end - name));
    return function && function->of_one; /* names end in "max" and "avg" too */
}

/* As word processors write them. The compiler refuses them by name. */
static bool is_typeset_operator(const char *word)
{
    return !strcmp(word, "\u00d7") || !strcmp(word, "\u00f7") || !strcmp(word, "\u00b7") ||
           !strcmp(word, "\u2212") || !strcmp(word, "\u2013");
}

/* True if the blank before words[at] lies within the formula that ends the line. */
static bool is_inner_blank(const struct group_file *file, const char *const *words, size_t at)
{
    const char *left = words[at - 1], *right = words[at];
    char last = left[strlen(left) - 1];

    if (is_in(*right, "*/^%,") || is_typeset_operator(right))
        return true;
    if (is_typeset_operator(left))
        return at > 1 && is_operand(file, words[at - 2]);
    if (is_in(*right, "+-") && (!right[1] || is_operand(file, left)))
        return true;
    if (*right == '(' && ends_in_function(left))
        return true;
    if (!strcmp(left, "%"))
        return at > 1 && mentions_counter(file, words[at - 2]);
    if (last == '%')
        return mentions_counter(file, left);
    if (!strcmp(left, "time*")) /* a name's footnote, unless a bare number follows */
        return !right[strspn(right, DIGITS ".eE+-")];
    return is_in(last, OPERATORS "(,") && (!left[1] || is_operand(file, left));
}

static int count_closing_brackets(const char *word)
{
    int count = 0;

    for (; *word; word++)
        count += (*word == ')') - (*word == '(');
    return count;
}

/* A formula that an operator or a remark has come loose from. "Ratio A/B A/B" only quotes it. */
static bool is_loose_formula(const struct group_file *file, const char *word, const char *last)
{
    return !is_in(*word, "[(") && strpbrk(word, OPERATORS) && mentions_counter(file, word) &&
           !strstr(last, word);
}

static size_t find_formula(const struct group_file *file, const struct names *line)
{
    const char *const *words = line->items;
    size_t first = line->count - 1;
    int closing = 0;

    for (size_t i = first; i-- > 1;)
        if (is_loose_formula(file, words[i], words[line->count - 1]))
            first = i;
    for (size_t i = first; i < line->count; i++)
        closing += count_closing_brackets(words[i]);
    while (first && ((closing > 0 && first > 1) || is_inner_blank(file, words, first)))
        closing += count_closing_brackets(words[--first]);
    return first;
}

/* In a formula, a blank stays only between two operands, for the compiler to refuse. */
static const char *join(struct arena *arena, const char *const *words, size_t count,
                        bool is_formula)
{
    struct buffer text = { .arena = arena };

    for (size_t i = 0; i < count && !text.failed; i++) {
        if (i && (!is_formula || (!is_in(text.data[text.length - 1], OPERATORS "(,") &&
                                  !is_in(*words[i], OPERATORS "(),"))))
            buffer_add_char(&text, ' ');
        buffer_add(&text, words[i]);
    }
    return text.failed ? NULL : text.data;
}

bool formula_lines_divide(struct group_file *file, struct arena *arena)
{
    VECTOR_FOR_EACH(line, &file->formulas) {
        const struct names *words = &line->words;
        size_t first = line->role == ROLE_METRIC ? find_formula(file, words) : 1;

        line->text = join(arena, words->items + first, words->count - first, true);
        line->name = first ? join(arena, words->items, first, false) : line->text;
        if (!line->text || !line->name)
            return false;
    }
    return true;
}
