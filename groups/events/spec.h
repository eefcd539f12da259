/* Events as users write them, before any machine is consulted. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

enum { MAX_SET_EVENTS = 1024, MAX_EVENT_STRING = 64 * 1024, MAX_EVENT_NAME = 255 };

struct event_spec {
    const char *event;    /* a name, or perf's pmu/terms/ */
    const char *counter;  /* such as PMC0 or MBOX*C1; NULL leaves the choice to hpmon */
    struct names options; /* NAME or NAME=VALUE */
    const char *label;    /* the counter with its options, as written; NULL without a counter */
    const char *origin;   /* FILE:LINE, or NULL */
    bool hidden;          /* has no row in a table */
    bool incidental;      /* not asked for, but added by the description */
};

struct event_specs {
    struct event_spec *items;
    size_t count, capacity;
};

/* Appends one event. The label is COUNTER[:OPTION]..., or NULL. Borrows the strings. */
int event_specs_add(struct event_specs *specs, struct arena *arena, const char *event,
                    const char *label, struct error *err);
/* Appends the events of "EVENT[:COUNTER][:OPTION]...,pmu/terms/,...". */
int event_specs_parse(struct event_specs *specs, struct arena *arena, const char *text,
                      struct error *err);

/* The first of the names that differs at most in letter case, or NULL. */
const char *find_any_case(const struct names *names, const char *name);

/* A counter's name taken apart: MBOX3C1 is register 1 of instance 3 of the family MBOX. */
#define EVERY_INSTANCE (-1)

/* True if the name belongs to the family, in any letter case. `instance` may be NULL. */
bool counter_name_parse(const char *name, const char *family, int *instance);
/* True if the counter is in a list such as "PMC|FIXC0", or the list is "*". */
bool counter_name_in(const char *name, const char *list);
