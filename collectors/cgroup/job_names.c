#include "collectors/cgroup/job_names.h"

#include "common/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

enum { SLUID_LENGTH = 14 };

static bool keep(char *id, const char *text, size_t length)
{
    if (!length || length >= JOB_ID_SIZE)
        return false;
    memcpy(id, text, length);
    id[length] = '\0';
    return true;
}

/* The digits at the start of a text, which may be NULL, if `after` follows them. */
static bool keep_number(char *id, const char *text, char after)
{
    size_t length = text ? strspn(text, DIGITS) : 0;

    return length && text[length] == after && keep(id, text, length);
}

static bool read_uid(const char *text, char after, uid_t *uid)
{
    char digits[JOB_ID_SIZE];
    uint64_t value;

    if (!keep_number(digits, text, after) || !text_to_u64(digits, 10, &value) ||
        value >= JOB_NO_UID)
        return false;
    *uid = (uid_t)value;
    return true;
}

bool job_name_slurm(const char *folder, char id[JOB_ID_SIZE])
{
    return keep_number(id, text_after(folder, "job_"), '\0');
}

bool job_name_sluid(const char *folder, char id[JOB_ID_SIZE])
{
    return *folder == 's' && strlen(folder) == SLUID_LENGTH &&
           strspn(folder + 1, DIGITS "ABCDEFGHJKMNPQRSTVWXYZ") == SLUID_LENGTH - 1 &&
           keep(id, folder, SLUID_LENGTH);
}

bool job_name_pbs(const char *folder, char id[JOB_ID_SIZE])
{
    const char *rest = folder + strspn(folder, DIGITS);

    if (rest == folder)
        return false;
    if (*rest == '[') {
        rest += 1 + strspn(rest + 1, DIGITS);
        if (*rest++ != ']')
            return false;
    }
    if (*rest == '.')
        rest += strspn(rest, DIGITS ".-_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    /* A server's long name is cut: the number before it tells the jobs apart. */
    return !*rest && keep(id, folder, strnlen(folder, JOB_ID_SIZE - 1));
}

bool job_name_stepd(const char *command, char id[JOB_ID_SIZE])
{
    return keep_number(id, text_after(command, "slurmstepd: ["), '.');
}

bool job_name_uid(const char *folder, uid_t *uid)
{
    return read_uid(text_after(folder, "uid_"), '\0', uid);
}

/* The kernel escapes a newline in the process's name, so that cannot pose as this line. */
bool job_name_status_uid(const char *status, uid_t *uid)
{
    static const char key[] = "\nUid:\t";
    const char *line = strstr(status, key);

    return line && read_uid(line + strlen(key), '\t', uid);
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);

    return length >= strlen(end) && !strcmp(text + length - strlen(end), end);
}

/* Users may make cgroups of any name in their own slice and in their pods. */
bool job_folder_may_lead_on(const char *folder)
{
    return strcmp(folder, "user.slice") != 0 && !text_after(folder, "kubepods") &&
           (ends_with(folder, ".slice") || ends_with(folder, ".scope") || !strchr(folder, '.'));
}

bool job_folder_is_slurm_v1(const char *folder)
{
    return !strcmp(folder, "slurm") || text_after(folder, "slurm_");
}

bool job_folder_is_slurm_v2(const char *folder)
{
    return !strcmp(folder, "slurmstepd.scope") || ends_with(folder, "_slurmstepd.scope");
}

bool job_folder_is_pbs_list(const char *folder)
{
    return !strcmp(folder, "jobid") || !strcmp(folder, "jobs");
}

struct path_reader {
    const char *rest;
    char folder[NAME_MAX + 1];
};

/* Valid until the next call, and "" at the end of the line. */
static const char *next_folder(struct path_reader *path)
{
    path->rest += *path->rest == '/';

    size_t length = strcspn(path->rest, "/\n");
    snprintf(path->folder, sizeof path->folder, "%.*s", (int)length, path->rest);
    path->rest += length;
    return path->folder;
}

/* The outermost job counts, since it may name the cgroups in its own as it likes. An agent in a
 * cgroup namespace sees paths that begin with "..". */
static bool name_path(struct path_reader *path, const char *pbs_prefix, char id[JOB_ID_SIZE])
{
    for (const char *folder; *(folder = next_folder(path));) {
        const char *suffix = text_after(folder, pbs_prefix);
        uid_t uid;

        if (suffix && !strcmp(suffix, ".service"))
            return job_folder_is_pbs_list(next_folder(path)) && job_name_pbs(next_folder(path), id);
        if (job_folder_is_slurm_v2(folder))
            return job_name_sluid(next_folder(path), id) || job_name_slurm(path->folder, id);
        if (job_folder_is_slurm_v1(folder))
            return job_name_uid(next_folder(path), &uid) && job_name_slurm(next_folder(path), id);
        if (strcmp(folder, "..") != 0 && !job_folder_may_lead_on(folder))
            break;
    }
    return false;
}

/* Each line is HIERARCHY:CONTROLLERS:PATH, and the kernel allows no newline in a cgroup's name. */
bool job_name_of_process(const char *cgroups, const char *pbs_prefix, char id[JOB_ID_SIZE])
{
    for (const char *line = cgroups; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        struct path_reader path = { line + strcspn(line, "/\n") };

        if (name_path(&path, pbs_prefix, id))
            return true;
    }
    return false;
}
