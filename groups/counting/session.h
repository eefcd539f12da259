/* A plan's counters, open on the CPUs. Trouble on a PMU instance shows in its reading, not as an
 * error. */
#pragma once

#include "groups/counting/counts.h"

struct session;

struct session_target {
    pid_t pid;          /* for a plan that counts a process */
    bool start_on_exec; /* its counters start by themselves when it calls exec */
    bool with_threads;  /* also the threads that the process has already */
};

/* Opens everything, switched off. Lives in the machine's arena; close it before the machine. */
int session_open(const struct plan *plan, const struct session_target *target, struct session **out,
                 struct error *err);
void session_close(struct session *session); /* accepts NULL */
/* Opens a stopped or closed session anew, on the threads of now. It keeps the counts. */
int session_reopen(struct session *session, struct error *err);

/* Runs the event groups of these slices and stops the rest, whose counts it collects; 0 stops all.
 * With `collect_all` it also collects from those that keep running, and from those whose counts
 * the kernel held back when they stopped. It then audits the counts. */
void session_switch(struct session *session, slice_set slices, bool collect_all);
/* From the next switch on, the counters of these CPUs and those that they share run these slices
 * instead of the session's. 0 ends that, and NULL stands for all CPUs. */
void session_divert(struct session *session, const struct cpuset *cpus, slice_set slices);
/* Collects only the running counters of these CPUs, with those that they share. */
void session_collect_cpus(struct session *session, const struct cpuset *cpus);
void session_collect_cpu(struct session *session, int cpu);
void session_audit(struct session *session);

/* Collects the counters that would otherwise wrap, and the samples of shared CPUs. Call it after a
 * switch or session_split_cpu(), and again no later than the monotonic time that it returns, which
 * is INT64_MAX on most machines. */
int64_t session_poll(struct session *session);

/* What has been collected since the last session_clear(). */
const struct counts *session_counts(const struct session *session);
void session_clear(struct session *session);
/* Replaces the reading of a relayed event group, which nothing else changes. The failure may be
 * NULL. */
void session_supply(struct session *session, const struct event_group *event_group,
                    int pmu_instance, const struct reading *reading, const struct error *failure);

/* Opens again where the kernel has dissolved a group, where opening failed, and where a counter
 * nears its end. Call it soon after collecting. */
void session_repair(struct session *session);
/* Frees every counter, and drops its counts. Resuming opens those that are not lent. */
void session_pause(struct session *session);
void session_resume(struct session *session);
/* Frees these counters and drops their counts, and takes back all that were lent before. */
void session_lend(struct session *session, const struct lent *lent);
