#include "collectors/cpu/expression.h"

#include "common/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIELDS = 6 }; /* E:domain:n:chunk:stride:offset */

struct expression_parser {
    const struct cpu_scope *scope;
    bool wrap_long_lists;
    struct cpu_choice *choice;
    bool overflowed;

    char part[48]; /* its start, for warnings */
    char *fields[MAX_FIELDS];
    size_t field_count;
};

/* Returns false, for the callers that give up. */
PRINTF_LIKE(2, 3) static bool warn(struct expression_parser *p, const char *format, ...)
{
    struct cpu_choice *choice = p->choice;
    va_list args;

    if (choice->warning_count == MAX_CPU_WARNINGS)
        return false;
    va_start(args, format);
    vsnprintf(choice->warnings[choice->warning_count++], sizeof *choice->warnings, format, args);
    va_end(args);
    return false;
}

static void append(struct expression_parser *p, struct cpu_sequence *sequence, int cpu)
{
    if (sequence->count == MAX_CPUS)
        p->overflowed = true;
    else
        sequence->cpus[sequence->count++] = cpu;
}

static bool to_number(const char *text, int *number)
{
    uint64_t value;

    if (!text_to_u64(text, 10, &value) || value > MAX_CPUS)
        return false;
    *number = (int)value;
    return true;
}

/* A field that is not there leaves the default. */
static bool read_field(struct expression_parser *p, size_t field, int least, int *number)
{
    if (field >= p->field_count || (to_number(p->fields[field], number) && *number >= least))
        return true;
    return warn(p, "in %s, \"%.20s\" is not a number from %d to %d", p->part, p->fields[field],
                least, MAX_CPUS);
}

static bool read_domain(struct expression_parser *p, const char *tag, struct cpu_domain *domain)
{
    int count = cpu_domain_count(p->scope->topology, *tag);

    *domain = (struct cpu_domain){ *tag, 0 };
    if (!count || (*tag == 'N' ? tag[1] != '\0' : !to_number(tag + 1, &domain->number)))
        return warn(p, "in %s, \"%.20s\" is not a domain such as N, S0, D0, C0 or M0", p->part,
                    tag);
    return domain->number < count ||
           warn(p, "there is no domain %.20s: the last is %c%d", tag, *tag, count - 1);
}

typedef void cpu_order(const struct cpu_scope *, struct cpu_domain, struct cpu_sequence *);

static bool list_domain(struct expression_parser *p, const char *tag, cpu_order *order,
                        struct cpu_sequence *cpus)
{
    struct cpu_domain domain;

    if (!read_domain(p, tag, &domain))
        return false;
    order(p->scope, domain, cpus);
    if (cpus->count)
        return true;
    warn(p, "domain %.20s has no CPU that this process may use", tag);
    return false;
}

static bool read_range(struct expression_parser *p, char *item, int *first, int *last)
{
    char *dash = strchr(item, '-');

    if (dash)
        *dash = '\0';

    bool valid = to_number(item, first) && to_number(dash ? dash + 1 : item, last);
    if (dash)
        *dash = '-';
    if (!valid)
        warn(p, "\"%.40s\" is neither a number up to %d nor a range such as 4-7%s", item, MAX_CPUS,
             islower((unsigned char)*item) ? "; domains are in capitals" : "");
    return valid;
}

static void read_list(struct expression_parser *p, char *list, struct cpu_sequence *numbers)
{
    numbers->count = 0;
    while (list && !p->overflowed) {
        int first = 0, last = 0;

        if (!read_range(p, text_trim(strsep(&list, ",")), &first, &last))
            continue;
        for (int i = 0; i <= abs(last - first); i++)
            append(p, numbers, first < last ? first + i : first - i);
    }
}

static void choose_by_number(struct expression_parser *p, char *list)
{
    struct cpu_sequence numbers;

    read_list(p, list, &numbers);
    for (size_t i = 0; i < numbers.count; i++) {
        if (cpuset_has(&p->scope->allowed, numbers.cpus[i]))
            append(p, &p->choice->chosen, numbers.cpus[i]);
        else
            warn(p, "CPU %d not in domain N. It is offline or does not exist", numbers.cpus[i]);
    }
}

static void choose_by_index(struct expression_parser *p, const char *tag, char *list)
{
    struct cpu_sequence cpus, indices;

    if (!list_domain(p, tag, cpu_domain_cores_first, &cpus))
        return;
    read_list(p, list, &indices);
    if (indices.count > cpus.count && !p->wrap_long_lists) {
        warn(p, "%s asks for %zu CPUs, but this process may use only %zu in domain %.20s", p->part,
             indices.count, cpus.count, tag);
        return;
    }
    for (size_t i = 0; i < indices.count; i++) {
        size_t index = (size_t)indices.cpus[i];
        int cpu = cpus.cpus[index % cpus.count];

        if (index >= cpus.count)
            warn(p, "index %zu is past the %zu CPUs of domain %.20s, and wraps around to CPU %d",
                 index, cpus.count, tag, cpu);
        append(p, &p->choice->chosen, cpu);
    }
}

static void choose_domain(struct expression_parser *p, const char *tag)
{
    struct cpu_sequence cpus;

    if (list_domain(p, tag, cpu_domain_compact, &cpus))
        for (size_t i = 0; i < cpus.count; i++)
            append(p, &p->choice->chosen, cpus.cpus[i]);
}

static int at_most(struct expression_parser *p, int wanted, int available)
{
    if (wanted <= available)
        return wanted;
    warn(p, "%s asks for %d CPUs, but there are only %d", p->part, wanted, available);
    return available;
}

/* E:domain[:n[:chunk:stride[:offset]]] */
static void choose_in_chunks(struct expression_parser *p)
{
    struct cpu_sequence cpus;

    if (!list_domain(p, p->fields[1], cpu_domain_compact, &cpus))
        return;

    int size = (int)cpus.count, left = size, chunk = 1, stride = 1, offset = 0;
    if (!read_field(p, 2, 1, &left) || !read_field(p, 3, 1, &chunk) ||
        !read_field(p, 4, 0, &stride) || !read_field(p, 5, 0, &offset))
        return;
    if (offset >= size) {
        warn(p, "the offset in %s is past the domain's %d CPUs", p->part, size);
        return;
    }
    left = at_most(p, left, cpuset_count(&p->scope->online));
    for (int start = offset; left; start = start + stride < size ? start + stride : offset)
        for (int i = start; left && i < start + chunk && i < size; i++, left--)
            append(p, &p->choice->chosen, cpus.cpus[i]);
}

/* The domains of a policy, and how many CPUs each has and gives. */
struct shares {
    struct cpu_domain first;
    int count;
    int size[MAX_CPUS], taken[MAX_CPUS];
};

static struct cpu_domain nth_domain(const struct shares *shares, int n)
{
    return (struct cpu_domain){ shares->first.letter, shares->first.number + n };
}

/* Returns how many CPUs the domains have. */
static int select_domains(struct expression_parser *p, const char *selector, struct shares *shares)
{
    struct cpu_sequence cpus;
    int total = 0;

    shares->first = (struct cpu_domain){ *selector, 0 };
    shares->count = strlen(selector) == 1 ? cpu_domain_count(p->scope->topology, *selector) : 0;
    if (!shares->count) {
        if (!read_domain(p, selector, &shares->first))
            return 0;
        shares->count = 1;
    }
    for (int i = 0; i < shares->count; i++) {
        cpu_domain_compact(p->scope, nth_domain(shares, i), &cpus);
        total += shares->size[i] = (int)cpus.count;
    }
    if (!total)
        warn(p, "domain %.20s has no CPU that this process may use", selector);
    return total;
}

/* One CPU from each domain in turn, passing over those that have none left. */
static void deal(struct expression_parser *p, struct shares *shares, int left, bool scatter)
{
    struct cpu_sequence cpus;

    for (int i = 0; left; i = i + 1 < shares->count ? i + 1 : 0) {
        if (shares->taken[i] == shares->size[i])
            continue;
        if (scatter) {
            cpu_domain_cores_first(p->scope, nth_domain(shares, i), &cpus);
            append(p, &p->choice->chosen, cpus.cpus[shares->taken[i]]);
        }
        shares->taken[i]++;
        left--;
    }
}

/* The first CPUs of an order, listed in compact order. */
static void choose_share(struct expression_parser *p, struct cpu_domain domain, int share,
                         cpu_order *order)
{
    struct cpu_sequence cpus;
    struct cpuset taken = { 0 };

    order(p->scope, domain, &cpus);
    for (int i = 0; i < share; i++)
        cpuset_add(&taken, cpus.cpus[i]);
    cpu_domain_compact(p->scope, domain, &cpus);
    for (size_t i = 0; i < cpus.count; i++)
        if (cpuset_has(&taken, cpus.cpus[i]))
            append(p, &p->choice->chosen, cpus.cpus[i]);
}

/* selector:policy[:n] */
static void choose_by_policy(struct expression_parser *p)
{
    struct shares shares = { 0 };
    bool scatter = !strcmp(p->fields[1], "scatter");
    cpu_order *order = *p->fields[1] == 'c' ? cpu_domain_cores_first : cpu_domain_compact;
    int total = select_domains(p, p->fields[0], &shares), wanted = total;

    if (!total || !read_field(p, 2, 1, &wanted))
        return;
    deal(p, &shares, at_most(p, wanted, total), scatter);
    for (int i = 0; !scatter && i < shares.count; i++)
        choose_share(p, nth_domain(&shares, i), shares.taken[i], order);
}

static bool is_policy(const char *word)
{
    return !strcmp(word, "scatter") || !strcmp(word, "balanced") || !strcmp(word, "cbalanced");
}

/* Returns false if the fields have none of the forms. */
static bool choose_by_form(struct expression_parser *p)
{
    char **field = p->fields;
    size_t count = p->field_count;

    if ((count == 2 || count == 3) && is_policy(field[1]))
        choose_by_policy(p);
    else if (!strcmp(field[0], "E") && count != 1 && count != 4)
        choose_in_chunks(p);
    else if (!strcmp(field[0], "L") && count == 3)
        choose_by_index(p, field[1], field[2]);
    else if (count == 2)
        choose_by_index(p, field[0], field[1]);
    else if (count == 1)
        choose_domain(p, field[0]);
    else
        return false;
    return true;
}

static bool is_capital(char c)
{
    return c >= 'A' && c <= 'Z';
}

static void choose_part(struct expression_parser *p, char *part)
{
    snprintf(p->part, sizeof p->part, "%s", part);
    if (!is_capital(*part)) {
        if (cpu_scope_is_restricted(p->scope))
            choose_by_index(p, "N", part);
        else
            choose_by_number(p, part);
        return;
    }
    for (p->field_count = 0; part && p->field_count < MAX_FIELDS;)
        p->fields[p->field_count++] = strsep(&part, ":");
    if (part || !choose_by_form(p))
        warn(p, "%s has none of the forms S0, S0:0-3, E:N:n[:chunk:stride[:offset]], S:scatter[:n]",
             p->part);
}

bool cpu_expression_needs_topology(const char *text, const struct cpu_scope *scope)
{
    while (*text && !is_capital(*text))
        text++;
    return *text || cpu_scope_is_restricted(scope);
}

int cpu_expression_evaluate(const char *text, const struct cpu_scope *scope, bool wrap_long_lists,
                            struct cpu_choice *choice, struct error *err)
{
    struct expression_parser p = { scope, wrap_long_lists, choice };

    choice->chosen.count = choice->warning_count = 0;
    if (strlen(text) > MAX_CPU_EXPRESSION_BYTES)
        return error_set(err, E2BIG, "a CPU expression may have at most %d characters",
                         MAX_CPU_EXPRESSION_BYTES);

    char *copy = strdup(text);
    if (!copy)
        return error_no_memory(err);
    for (char *rest = copy; rest && !p.overflowed;)
        choose_part(&p, text_trim(strsep(&rest, "@")));
    free(copy);
    if (p.overflowed)
        return error_set(err, E2BIG, "a CPU expression may name at most %d CPUs", MAX_CPUS);
    return choice->chosen.count ? 0 : error_set(err, EINVAL, "%s", choice->warnings[0]);
}
