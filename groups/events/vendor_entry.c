/* From an entry of an event list to perf's terms, as the kernel's drivers name them. */
#include "groups/events/vendor_files.h"

#include <ctype.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum { FIXED_EVENT_CODE = 0xff }; /* of an uncore unit's fixed and free-running counters */

struct translation {
    const json_t *entry;
    struct arena *arena;
    struct vendor_event *event;
    uint64_t code, umask;
    const char *bad_key; /* one whose value is no number */
};

char *vendor_spelling(struct arena *arena, const char *name)
{
    char *spelling = arena_copy(arena, name), *end = spelling;

    if (!spelling)
        return NULL;
    for (const char *c = name; *c; c++) {
        *end++ = (char)(*c == '.' || *c == ':' ? '_' : toupper((unsigned char)*c));
        if (*c == ':' && strchr(c, '=')) /* OFFCORE_RESPONSE:request=A:response=B */
            c = strchr(c, '=');
    }
    *end = '\0';
    return spelling;
}

static const char *text_of(const struct translation *t, const char *key)
{
    const char *text = json_string_value(json_object_get(t->entry, key));

    return text ? text : "";
}

/* Of the two values that an offcore event has, the first: the kernel moves it where needed. */
static uint64_t number_of(struct translation *t, const char *key)
{
    const json_t *value = json_object_get(t->entry, key);
    const char *text = text_of(t, key);
    char first[32];
    uint64_t number = 0;

    if (json_is_integer(value))
        return (uint64_t)json_integer_value(value);
    snprintf(first, sizeof first, "%.*s", (int)strcspn(text, ","), text);
    if (*text_trim(first) && !text_to_u64(text_trim(first), 0, &number))
        t->bad_key = key;
    return number;
}

static bool set_unit(struct translation *t)
{
    static const char *const renamed[][2] = {
        { "cbo", "uncore_cbox" },   { "sbo", "uncore_sbox" },   { "qpi ll", "uncore_qpi" },
        { "upi ll", "uncore_upi" }, { "imph-u", "uncore_arb" }, { "ncu", "uncore_clock" },
        { "l3pmc", "amd_l3" },      { "dfpmc", "amd_df" },      { "umcpmc", "amd_umc" },
        { "mchbm", "uncore_hbm" },
    };
    char *unit = arena_copy(t->arena, text_of(t, "Unit"));

    if (!unit)
        return false;
    for (char *c = unit; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (text_after(unit, "cpu_"))
        t->event->role = unit;
    if (!*unit || text_after(unit, "cpu_") || !strcmp(unit, "cpu") || !strcmp(unit, "core"))
        return true;
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (!strcmp(unit, renamed[i][0])) {
            t->event->unit = renamed[i][1];
            return true;
        }
    t->event->unit = arena_printf(t->arena, "uncore_%s", unit);
    return t->event->unit != NULL;
}

/* Intel gives these no code. The kernel has a PMU for them, and numbers them by kind. */
static bool set_free_running(struct translation *t)
{
    static const struct {
        const char *part;
        uint64_t umask;
    } kinds[] = { { "_CLOCKTICKS", 0x10 },        { "_TOTAL_REQCOUNT", 0x10 },
                  { "_RDCAS_COUNT", 0x20 },       { "_WRCAS_COUNT", 0x30 },
                  { "_BANDWIDTH_IN_PART", 0x20 }, { "_BANDWIDTH_OUT_PART", 0x30 } };
    struct vendor_event *event = t->event;
    const char *controller = text_after(event->spelling, "UNC_MC");

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *found = strstr(event->spelling, kinds[i].part);

        if (!found || (!controller && strcmp(event->unit, "uncore_iio") != 0))
            continue;
        found += strlen(kinds[i].part);
        t->code = FIXED_EVENT_CODE;
        t->umask = kinds[i].umask + (isdigit((unsigned char)*found) ? (uint64_t)(*found - '0') : 0);
        event->unit = arena_printf(t->arena, "%s_free_running%s%.1s", event->unit,
                                   controller ? "_" : "", controller ? controller : "");
        return event->unit != NULL;
    }
    event->problem = "hpmon does not know the kernel's code for this free-running counter";
    return true;
}

/* Intel lists its fixed counters under code 0. The kernel knows the first two by their events. */
static void set_fixed_core_event(struct translation *t)
{
    static const char *const counters[] = { "PMC|FIXC0", "PMC|FIXC1", "PMC|FIXC2", "PMC|FIXC3",
                                            "PMC|FIXC4", "PMC|FIXC5", "PMC|FIXC6" };

    if (!t->umask)
        t->event->problem = "the list gives the event no code";
    else if (t->umask <= COUNT_OF(counters))
        t->event->counters = counters[t->umask - 1];
    if (t->umask == 1 || t->umask == 2) {
        t->code = t->umask == 1 ? 0xc0 : 0x3c;
        t->umask = 0;
    }
}

static bool set_codes(struct translation *t, bool on_intel)
{
    t->code = number_of(t, "EventCode") | number_of(t, "ExtSel") << 8;
    t->umask = number_of(t, "UMask");
    /* Beside a port or function mask, the extension only repeats them. */
    if (!number_of(t, "PortMask") && !number_of(t, "FCMask"))
        t->umask |= number_of(t, "UMaskExt") << 8;
    if (t->event->unit && !strcasecmp(text_of(t, "CounterType"), "FREERUN"))
        return set_free_running(t);
    if (t->event->unit && !strcasecmp(text_of(t, "Counter"), "FIXED")) {
        t->code = FIXED_EVENT_CODE;
        t->umask = 0;
    }
    if (!t->event->unit && on_intel && !t->code)
        set_fixed_core_event(t);
    return true;
}

static void add_term(struct buffer *terms, const char *field, uint64_t value)
{
    if (value)
        buffer_printf(terms, ",%s=0x%llx", field, (unsigned long long)value);
}

static void add_extra_register(struct translation *t, struct buffer *terms)
{
    uint64_t index = number_of(t, "MSRIndex"), value = number_of(t, "MSRValue");

    if (index == 0x1a6 || index == 0x1a7 || (index >= 0x3e0 && index <= 0x3e3))
        add_term(terms, "offcore_rsp", value);
    else if (index == 0x3f6 || index == 0x3f7)
        add_term(terms, index == 0x3f6 ? "ldlat" : "frontend", value);
    else if (index && value)
        t->event->problem = "the event needs a register that hpmon does not know";
}

static void add_terms(struct translation *t, const char *threshold, bool as_occupancy,
                      struct buffer *terms)
{
    static const char *const fields[][2] = {
        { "EdgeDetect", "edge" },         { "Invert", "inv" },
        { "AnyThread", "any" },           { "Equal", "eq" },
        { "PortMask", "ch_mask" },        { "FCMask", "fc_mask" },
        { "RdWrMask", "rdwrmask" },       { "EnAllCores", "enallcores" },
        { "EnAllSlices", "enallslices" }, { "SliceId", "sliceid" },
        { "ThreadMask", "threadmask" },   { "ConfigCode", "config" },
    };
    const char *filter = text_of(t, "Filter");

    buffer_printf(terms, "%sevent=0x%llx", terms->length ? "|" : "", (unsigned long long)t->code);
    add_term(terms, as_occupancy ? "occ_sel" : "umask", as_occupancy ? t->umask >> 6 : t->umask);
    add_term(terms, threshold, number_of(t, "CounterMask"));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        add_term(terms, fields[i][1], number_of(t, fields[i][0]));
    add_extra_register(t, terms);
    /* Linux's filter is terms. Intel's names a register, of which the second is config1's top. */
    if (strchr(filter, '='))
        buffer_printf(terms, ",%s", filter);
    else
        add_term(terms, "config1", number_of(t, "FILTER_VALUE") << (strchr(filter, '1') ? 32 : 0));
}

bool vendor_entry_translate(const json_t *entry, bool on_intel, struct arena *arena,
                            struct vendor_event *event)
{
    struct translation t = { entry, arena, event };
    struct buffer terms = { 0 };

    if (!(event->spelling = vendor_spelling(arena, event->name)) || !set_unit(&t) ||
        !set_codes(&t, on_intel))
        return false;
    /* Uncore drivers differ in their names for two fields. */
    add_terms(&t, "cmask", false, &terms);
    if (event->unit && number_of(&t, "CounterMask"))
        add_terms(&t, "thresh", false, &terms);
    if (event->unit && !strcmp(event->unit, "uncore_pcu") && t.umask && !(t.umask & ~0xc0ULL))
        add_terms(&t, "thresh", true, &terms);
    if (t.bad_key)
        event->problem = arena_printf(arena, "its %s in the list is not a number", t.bad_key);
    else if (!event->problem && !terms.failed)
        event->terms = arena_copy(arena, buffer_text(&terms));
    buffer_free(&terms);
    return event->terms || event->problem;
}
