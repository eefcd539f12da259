#include "perfctr/markers.h"

#include "common/log.h"
#include "common/text.h"
#include "groups/totals.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* LIKWID's own library writes this one. The dot keeps it out of the folder's listing. */
#define SINGLE_FILE ".likwid.txt"

/* Less than this is a launcher's work, or a runtime's. */
static const double much_share = 0.25, much_seconds = 0.1;

static int make_folder(struct markers *markers, struct arena *arena, struct error *err)
{
    const char *parent = getenv("TMPDIR");
    char absolute[PATH_MAX]; /* the command may change its folder */

    parent = parent && *parent ? parent : P_tmpdir;
    if (realpath(parent, absolute)) {
        char *name = arena_printf(arena, "%s/hpmon-markers-XXXXXX", absolute);

        if (!name)
            return error_no_memory(err);
        if ((markers->folder = mkdtemp(name)))
            return 0;
    }
    error_record(err, errno, "cannot make a folder for the markers' results in %.300s: %s", parent,
                 strerror(errno));
    return error_remedy(err, "set TMPDIR to a folder that you may write to");
}

static int join_sets(const struct measurement *m, struct buffer *out, struct error *err)
{
    for (size_t i = 0; i < m->set_count; i++) {
        const char *text = m->options->groups[i], *path = m->sets[i].group->path;
        char absolute[PATH_MAX];

        if (path && !strcmp(path, text) && realpath(path, absolute))
            text = absolute;
        if (strchr(text, '|'))
            return error_set(err, EINVAL, "-m cannot pass on a -g with a \"|\": %.300s", text);
        buffer_printf(out, "%s%s", i ? "|" : "", text);
    }
    return 0;
}

/* The library must find the events that the tool found. */
static void join_event_paths(const struct options *options, struct buffer *out)
{
    const char *inherited = getenv("HPMON_EVENT_PATH");
    char absolute[PATH_MAX];

    for (size_t i = 0; i < options->event_path_count; i++)
        if (realpath(options->event_paths[i], absolute))
            buffer_printf(out, "%s:", absolute);
    buffer_add(out, inherited ? inherited : "");
}

static int set_variables(const struct markers *markers, struct measurement *m, const char *sets,
                         struct error *err)
{
    struct buffer cpus = { 0 }, event_paths = { 0 };

    for (size_t i = 0; i < m->cpus.count; i++)
        buffer_printf(&cpus, "%s%d", i ? "," : "", m->cpus.cpus[i]);
    join_event_paths(m->options, &event_paths);

    const char *const variables[][2] = {
        { "HPMON_MARKER_FOLDER", markers->folder },
        { "HPMON_EVENT_PATH", buffer_text(&event_paths) },
        { "LIKWID_FILEPATH", arena_printf(&m->arena, "%s/" SINGLE_FILE, markers->folder) },
        { "LIKWID_EVENTS", sets },
        { "LIKWID_THREADS", buffer_text(&cpus) },
        { "LIKWID_MODE", "-1" },
        { "LIKWID_DEBUG", arena_printf(&m->arena, "%d", m->options->verbosity) },
        { "KMP_INIT_AT_FORK", "FALSE" },
    };
    bool failed = cpus.failed || event_paths.failed;

    for (size_t i = 0; !failed && i < COUNT_OF(variables); i++)
        failed = !variables[i][1] || setenv(variables[i][0], variables[i][1], 1);
    buffer_free(&cpus);
    buffer_free(&event_paths);
    return failed ? error_no_memory(err) : 0;
}

int markers_open(struct markers *markers, struct measurement *m, struct error *err)
{
    struct buffer sets = { 0 };
    int rc = join_sets(m, &sets, err);

    if (!rc)
        rc = sets.failed ? error_no_memory(err) : make_folder(markers, &m->arena, err);
    if (!rc)
        rc = set_variables(markers, m, buffer_text(&sets), err);
    buffer_free(&sets);
    return rc;
}

static void read_file(struct markers *markers, const char *name)
{
    char path[PATH_MAX + NAME_MAX];
    struct error err;

    snprintf(path, sizeof path, "%s/%s", markers->folder, name);

    int rc = marker_file_read(&markers->results, path, &err);
    if (rc == -ENOENT)
        return;
    markers->file_count++;
    if (rc)
        log_warning("some of the markers' results are lost: %s", error_text(&err));
}

static int whole_row(const void *measurement, int set, size_t event)
{
    const struct measurement *m = measurement;

    return (size_t)set < m->set_count ? totals_whole_row(m->sets[set].group, event) : -1;
}

void markers_collect(struct markers *markers, const struct measurement *m)
{
    struct names names = { 0 };
    int rc = host_linux.list_folder(&host_linux, markers->folder, &markers->results.arena, &names);

    if (rc)
        log_warning("cannot list %s: %s", markers->folder, strerror(-rc));
    markers->results.shares = (struct marker_shares){ whole_row, m };
    names_sort(&names);
    VECTOR_FOR_EACH(name, &names)
        read_file(markers, *name);
    if (!names.count)
        read_file(markers, SINGLE_FILE);
    marker_results_sort_columns(&markers->results, m->cpus.cpus, m->cpus.count);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* The command is the only child, and its usage includes the children that it waited for. */
static void warn_of_unmarked_work(double marked_seconds)
{
    struct rusage usage;

    if (marked_seconds <= 0 || getrusage(RUSAGE_CHILDREN, &usage))
        return;

    double total = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    double unmarked = total - marked_seconds;
    if (unmarked >= much_seconds && unmarked >= much_share * total)
        log_warning("%.0f%% of the command's CPU time (%.3g of %.3g s) was spent in threads with "
                    "no markers, or after LIKWID_MARKER_CLOSE, and is in no region; start and stop "
                    "a region in each thread that does its work, or leave out -m",
                    100 * unmarked / total, unmarked, total);
}

static size_t count_drafts(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;

    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += text_after(entry->d_name, MARKER_DRAFT_PREFIX) != NULL;
    closedir(folder);
    return count;
}

void markers_warn(const struct markers *markers, int command_status)
{
    size_t missing = count_drafts(markers->folder);

    if (missing)
        log_warning("the regions of %zu process%s are missing, as after a signal, _exit or exec; "
                    "call LIKWID_MARKER_CLOSE before those, and wait for every child",
                    missing, missing == 1 ? "" : "es");
    else if (markers->results.regions.count)
        warn_of_unmarked_work(markers->results.marked_cpu_seconds);
    else if (markers->file_count)
        log_warning("there are no results: the command completed no region; each "
                    "LIKWID_MARKER_START needs a LIKWID_MARKER_STOP of its tag in the same thread");
    else if (command_status > 128)
        log_warning("there are no results: a signal ended the command before it wrote them");
    else
        log_warning("there are no results: the command did not use the Marker API; build it with "
                    "-DLIKWID_PERFMON -llikwid and call LIKWID_MARKER_INIT, or leave out -m");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void markers_close(struct markers *markers)
{
    if (markers->folder)
        nftw(markers->folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    arena_free(&markers->results.arena);
}
