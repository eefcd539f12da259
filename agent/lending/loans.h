/* The book of loans: which processes have the core counters of which CPUs. It touches no counter.
 * Nothing wakes it when a loan ends; loans_review() finds that out. */
#pragma once

#include "agent/lending/borrower.h"
#include "agent/lending/job_owners.h"

#include <sys/socket.h>

enum { MAX_LOANS = 2048, MAX_LOANS_PER_USER = 512 };

struct loan {
    struct borrower borrower;
    struct cpuset cpus; /* the borrower's, less those of other users' jobs */
    bool requested;     /* else its process was seen to open a perf event */
    bool expired;       /* it stays in the book, or the process's next open would renew it */
    int fd;             /* the connection, or the process; -1 on a kernel without pidfd_open */
    int64_t since_ns;
};

/* Zero it, and set the first three members. What they point to is borrowed. */
struct loans {
    struct process_trees trees;
    const struct lending_settings *settings;
    struct job_owners owners;

    VECTOR(struct loan) book; /* oldest first */
    struct cpuset cpus;       /* of all that have not expired */
    size_t running;
    uint64_t granted, expired, refused;

    /* Private. */
    struct arena arena;
    struct borrower_reader reader;
    int64_t reviewed_ns, log_since_ns;
    unsigned log_lines;
};

void loans_close(struct loans *loans);

/* Lends the caller's cpuset until the other end of the connection is closed. Duplicates that.
 * Appends the reply that control_client_borrow() reads. */
int loans_request(struct loans *loans, const struct ucred *caller, int connection,
                  struct buffer *reply, struct error *err);
/* Lends its cpuset to a process that has opened a perf event, unless it has a loan or is exempt. */
void loans_notice(struct loans *loans, pid_t pid);
/* Strikes out the loans that have ended or expired. */
void loans_review(struct loans *loans);
/* Takes from the loans the CPUs of other users' new jobs, and adds those of ended ones. */
void loans_follow_jobs(struct loans *loans);
/* loans_review(), unless it has just been done: for what users can ask for at any rate. */
void loans_review_if_stale(struct loans *loans);
