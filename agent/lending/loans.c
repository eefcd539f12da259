#include "agent/lending/loans.h"

#include "common/log.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

enum { LOG_LINES_PER_MINUTE = 100, STALE_AFTER_MS = 50 };

static void reset_log_limit(struct loans *loans)
{
    if (os_now_ns(loans->trees.os) - loans->log_since_ns < 60 * NS_PER_S)
        return;
    if (loans->log_lines > LOG_LINES_PER_MINUTE)
        log_info("left out %u lines about loans", loans->log_lines - LOG_LINES_PER_MINUTE);
    loans->log_since_ns = os_now_ns(loans->trees.os);
    loans->log_lines = 0;
}

/* Users decide how often this happens, so they must not be able to fill the log. */
static void log_loan(struct loans *loans, const struct borrower *who, const char *news,
                     const char *detail)
{
    reset_log_limit(loans);
    if (++loans->log_lines <= LOG_LINES_PER_MINUTE)
        log_info("uid %u, process %d (%s): %s%s", who->uid, who->pid, who->program, news, detail);
}

static bool has_ended(const struct loans *loans, const struct loan *loan)
{
    struct pollfd end = { loan->fd, loan->requested ? 0 : POLLIN }; /* a hang-up always counts */
    struct borrower now;
    struct error unused;

    if (loan->fd >= 0)
        return poll(&end, 1, 0) > 0;
    return borrower_identify(&now, &loans->trees, loan->borrower.pid, &unused) == -ESRCH;
}

/* False if the loan is to be struck out. */
static bool review(struct loans *loans, struct loan *loan)
{
    if (has_ended(loans, loan)) {
        if (!loan->expired)
            log_loan(loans, &loan->borrower, "the loan has ended", "");
        if (loan->fd >= 0)
            close(loan->fd);
        return false;
    }
    if (!loan->expired &&
        os_now_ns(loans->trees.os) - loan->since_ns >= loans->settings->max_duration_ns) {
        log_loan(loans, &loan->borrower, "the loan has reached max_duration, and ends", "");
        loan->expired = true;
        loans->expired++;
    }
    return true;
}

static void count_in(struct loans *loans, const struct loan *loan)
{
    if (loan->expired)
        return;
    cpuset_unite(&loans->cpus, &loan->cpus);
    loans->running++;
}

void loans_review(struct loans *loans)
{
    size_t kept = 0;

    loans->reviewed_ns = os_now_ns(loans->trees.os);
    loans->cpus = (struct cpuset){ 0 };
    loans->running = 0;
    VECTOR_FOR_EACH(loan, &loans->book) {
        if (review(loans, loan)) {
            count_in(loans, loan);
            loans->book.items[kept++] = *loan;
        }
    }
    loans->book.count = kept;
    reset_log_limit(loans);
}

void loans_review_if_stale(struct loans *loans)
{
    if (os_now_ns(loans->trees.os) - loans->reviewed_ns >= STALE_AFTER_MS * NS_PER_MS)
        loans_review(loans);
}

/* A user can open an event and then become a setuid program, before the agent looks. */
static uid_t user_behind(const struct borrower *who)
{
    return who->uid ? who->uid : who->real_uid;
}

static int choose_cpus(const struct loans *loans, struct loan *loan, struct error *err)
{
    loan->cpus = loan->borrower.cpus;

    int rc = job_owners_withhold(&loans->owners, user_behind(&loan->borrower), loan->borrower.job,
                                 &loan->cpus, err);
    if (rc || cpuset_count(&loan->cpus))
        return rc;
    error_record(err, EBUSY, "other users' jobs have all of this process's CPUs");
    return error_remedy(err, "profile inside a job that has CPUs of its own");
}

void loans_follow_jobs(struct loans *loans)
{
    struct error unused;

    loans->cpus = (struct cpuset){ 0 };
    VECTOR_FOR_EACH(loan, &loans->book)
        if (!loan->expired && !choose_cpus(loans, loan, &unused))
            cpuset_unite(&loans->cpus, &loan->cpus);
}

static bool has_room(const struct loans *loans, uid_t uid)
{
    size_t own = 0;

    VECTOR_FOR_EACH(loan, &loans->book)
        own += loan->borrower.uid == uid;
    return own < MAX_LOANS_PER_USER && loans->book.count < MAX_LOANS;
}

static int make_room(struct loans *loans, uid_t uid, struct error *err)
{
    if (!has_room(loans, uid))
        loans_review_if_stale(loans);
    if (has_room(loans, uid))
        return 0;
    return error_set(err, EUSERS, "too many loans: a user can have %d, and all together %d",
                     MAX_LOANS_PER_USER, MAX_LOANS);
}

/* Takes over the loan's descriptor. */
static int grant(struct loans *loans, struct loan *loan, struct error *err)
{
    struct buffer cpus = { 0 };
    int rc = make_room(loans, loan->borrower.uid, err);

    loan->since_ns = os_now_ns(loans->trees.os);
    if (!rc)
        rc = borrower_reader_find_cpus(&loans->reader, &loan->borrower, &loans->trees, err);
    if (!rc) {
        job_owners_refresh(&loans->owners, user_behind(&loan->borrower));
        rc = choose_cpus(loans, loan, err);
    }
    if (!rc && !VECTOR_ADD(&loans->arena, &loans->book, *loan))
        rc = error_no_memory(err);
    if (rc && loan->fd >= 0)
        close(loan->fd);
    if (rc)
        return rc;
    count_in(loans, loan);
    loans->granted++;
    cpuset_format(&loan->cpus, &cpus);
    log_loan(loans, &loan->borrower,
             loan->requested ? "asks, and is lent CPUs " : "opens a perf event, and is lent CPUs ",
             buffer_text(&cpus));
    buffer_free(&cpus);
    return 0;
}

static void note_refusal(struct loans *loans, const struct borrower *who, const struct error *why)
{
    loans->refused++;
    log_loan(loans, who, "gets no loan: ", error_text(why));
}

/* The process that connected may have left the connection to a child, and its ID to a stranger. */
static int identify_caller(const struct loans *loans, const struct ucred *caller,
                           struct borrower *borrower, struct error *err)
{
    int rc = borrower_identify(borrower, &loans->trees, caller->pid, err);

    if (!rc && borrower->uid != caller->uid)
        rc =
            error_set(err, EPERM, "process %d does not belong to uid %u", caller->pid, caller->uid);
    borrower->uid = caller->uid;
    return rc;
}

static void describe(const struct loan *loan, struct buffer *reply)
{
    struct cpuset withheld = loan->borrower.cpus;

    cpuset_subtract(&withheld, &loan->cpus);
    cpuset_format(&loan->cpus, reply);
    buffer_add_char(reply, '\n');
    if (!cpuset_count(&withheld))
        return;
    cpuset_format(&withheld, reply);
    buffer_add_char(reply, '\n');
}

int loans_request(struct loans *loans, const struct ucred *caller, int connection,
                  struct buffer *reply, struct error *err)
{
    struct loan loan = { .requested = true };
    int rc = identify_caller(loans, caller, &loan.borrower, err);

    if (!rc && !loans->settings->on_request)
        rc = error_set(err, EPERM, "this site has turned lending on request off");
    if (!rc && (loan.fd = fcntl(connection, F_DUPFD_CLOEXEC, 0)) < 0)
        rc = error_set(err, errno, "cannot keep the connection: %s", strerror(errno));
    if (rc || (rc = grant(loans, &loan, err)))
        note_refusal(loans, &loan.borrower, err);
    else
        describe(&loan, reply);
    return rc;
}

static bool is_known(const struct loans *loans, pid_t pid)
{
    VECTOR_FOR_EACH(loan, &loans->book)
        if (loan->borrower.pid == pid && !has_ended(loans, loan))
            return true;
    return false;
}

/* The kernel cuts a program's name short. */
static bool is_exempt(const struct lending_settings *settings, const struct borrower *who)
{
    VECTOR_FOR_EACH(program, &settings->exempt_programs)
        if (!strncmp(program->name, who->program, sizeof who->program - 1))
            return true;
    return lending_exempts_uid(settings, who->uid);
}

void loans_notice(struct loans *loans, pid_t pid)
{
    struct loan loan = { 0 };
    struct error err;

    if (!loans->settings->automatic || is_known(loans, pid) ||
        borrower_identify(&loan.borrower, &loans->trees, pid, &err) ||
        is_exempt(loans->settings, &loan.borrower))
        return;
    loan.fd = (int)syscall(SYS_pidfd_open, pid, 0);

    int rc = grant(loans, &loan, &err);
    if (rc && rc != -ESRCH)
        note_refusal(loans, &loan.borrower, &err);
}

void loans_close(struct loans *loans)
{
    VECTOR_FOR_EACH(loan, &loans->book)
        if (loan->fd >= 0)
            close(loan->fd);
    borrower_reader_close(&loans->reader);
    arena_free(&loans->arena);
    *loans = (struct loans){ 0 };
}
