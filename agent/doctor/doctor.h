/* Finds out whether this node counts, and if not, why. docs/reference/agent.md lists the checks. */
#pragma once

#include "agent/cpu_counters.h"
#include "collectors/perf/access.h"

enum { EXIT_SOME_PROBLEM = 3, EXIT_NOTHING_COUNTS = 4 };

enum finding_level {
    FINDING_OK,
    FINDING_UNKNOWN, /* another refusal comes first, and hides the answer */
    FINDING_WARNING,
    FINDING_PROBLEM, /* it stops one of the agent's groups */
};

/* A shipped file that lets the service count, once it is copied to the folder. */
struct ready_file {
    const char *path, *folder;
};

struct finding {
    const char *check;
    enum finding_level level;
    struct error text;
    VECTOR(struct ready_file) ready_files; /* any one of them will do */
};

/* How a short measurement of one group went. */
struct trial {
    const char *group;
    bool configured; /* the agent runs it */
    enum count_state state;
    int cpus_tried, cpus_counting;
    struct error reason; /* for the state, unless that is "measuring" */
    struct names lacks;  /* its series that this machine cannot give */
};

/* Must not move while it is open. */
struct doctor {
    struct cpu_counters cpu_counters;
    const struct system_ops *os;
    const struct config *config;
    struct access_facts facts;
    enum access_cause cause; /* for counting a whole CPU */
    struct error refusal;    /* explains that cause */
    size_t descriptors;      /* that the agent's plan needs */
    VECTOR(struct trial) trials;
    VECTOR(struct finding) findings;

    /* Private. */
    struct system_ops guarded_os;
};

/* Tries every group, then runs the checks. Close the doctor after a failure too. */
int doctor_examine(struct doctor *doctor, const struct system_ops *os, const struct config *config,
                   struct error *err);
void doctor_close(struct doctor *doctor);
int doctor_exit_status(const struct doctor *doctor);

/* Each appends the whole report. Running out of memory shows in the buffer. */
void doctor_write_text(const struct doctor *doctor, struct buffer *out);
void doctor_write_json(const struct doctor *doctor, struct buffer *out);
