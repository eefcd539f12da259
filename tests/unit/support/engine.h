/* The engine on a fake host, for tests. Every helper fails the test where the engine fails. */
#pragma once

#include "fake_machines.h"
#include "test.h"

#include "groups/counting/session.h"
#include "groups/metrics/status.h"

#include <math.h>

#define GROUP_FOLDER "/site/groups"
#define CPU_FOLDER "/site/cpus"

#define ASSERT_OK(call) ck_assert_msg(!(call), "%s", engine.err.message)
#define ASSERT_NEAR(value, wanted)                                                                 \
    ck_assert_double_eq_tol(value, wanted, fabs((double)(wanted)) * 1e-6 + 1e-30)

/* Scopes. */
#define CPUS(...) (&(struct scope){ (int[]){ __VA_ARGS__ }, COUNT_OF(((int[]){ __VA_ARGS__ })) })
#define NODE CPUS(0, 1, 2, 3)

/* Raw events of the fake Intel machine. */
enum {
    INSTRUCTIONS = 0xc0,
    CYCLES = 0x3c,
    REFERENCE_CYCLES = 0x300,
    BRANCHES = 0xc4,
    MISPREDICTED = 0xc5,
    SCALAR_DP = 0x1c7,
    SCALAR_SP = 0x2c7,
    CAS_READS = 0xcf05,
    CAS_WRITES = 0xf005,
};

extern struct engine {
    struct fake_os *fake;
    struct machine *machine;
    struct group *groups[80];
    size_t group_count;
    struct plan_options options; /* at first: the exports, packed, on every CPU */
    struct session_target target;
    struct plan *plan;
    struct session *session;
    struct error err;
} engine;

/* Frees everything after each test, and checks that no descriptor is left. */
void engine_add_fixture(TCase *tests);

void use(struct fake_os *fake);
int try_machine(void);
struct machine *machine(void); /* opened on first use */
int try_group(const char *name, struct group **group);
struct group *load(const char *name);
struct group *load_text(const char *text); /* as a new file of the site */
struct group *load_events(const char *events);

void plan(void);  /* of the groups that have been loaded */
void start(void); /* plans, and opens the session */
/* Forgets earlier counts and gives each slice a second, after which the first runs again. */
void rotate(void);

/* An export, a metric, or an event row by its label. */
const struct metric *find(const struct group *group, const char *name);
double value(const struct group *group, const char *name, const struct scope *scope);
struct status status(const struct group *group, const char *name, int cpu);
const struct counter *counter_of(const struct metric *row);
void core_rate(uint64_t config, int cpu, double per_second);
