#include "agent/reports/report_names.h"

#include "common/text.h"

#include <ctype.h>
#include <stdio.h>

#define DIGITS "0123456789"

int report_name_check(const char *name, struct error *err)
{
    size_t length = 0;

    while (isalnum((unsigned char)name[length]) || (name[length] && strchr(".-_[]/", name[length])))
        length++;
    if (length && length <= REPORT_NAME_MAX_LENGTH && !name[length])
        return 0;
    error_record(err, EINVAL, "\"%.40s\" is not the id of a job", name);
    return error_remedy(err, "give the value of SLURM_JOB_ID or PBS_JOBID, an array's task such as "
                             "13_2, or a pod's name");
}

struct name_parts {
    char job[JOB_DETAIL_SIZE];
    const char *server; /* with its dot, or empty */
};

/* PBS writes 12[3].server, and its cgroups may have 12.3. People often leave the server out. */
static struct name_parts split_name(const char *name)
{
    struct name_parts parts = { .server = "" };
    int number = (int)strspn(name, DIGITS);
    const char *rest = name + number;
    int task = *rest == '[' || *rest == '.' ? (int)strspn(rest + 1, DIGITS) : 0;
    const char *end = task ? rest + 1 + task + (*rest == '[' && rest[1 + task] == ']') : rest;

    if (!number || (*end && *end != '.')) {
        snprintf(parts.job, sizeof parts.job, "%s", name);
        return parts;
    }
    snprintf(parts.job, sizeof parts.job, "%.*s[%.*s]", number, name, task, task ? rest + 1 : "");
    parts.server = end;
    return parts;
}

/* As "head" does for "head.example.org". */
static bool stands_for(const char *shorter, const char *longer)
{
    const char *rest = text_after(longer, shorter);

    return rest && (!*rest || *rest == '.');
}

static bool is_same_id(const char *one, const char *other)
{
    const struct name_parts a = split_name(one), b = split_name(other);

    return !strcmp(a.job, b.job) &&
           (stands_for(a.server, b.server) || stands_for(b.server, a.server));
}

/* kubectl prints pod/NAME. A number alone is a batch job's, which no pod may stand in for. */
static bool is_pod_called(const struct job_description *description, const char *name)
{
    const char *pod = description->details[JOB_POD];
    const char *rest = text_after(name, description->details[JOB_NAMESPACE]);
    const char *of_kind = text_after(name, "pod/");

    return *pod && !text_is_digits(name) &&
           (!strcmp(name, pod) || (rest && *rest == '/' && !strcmp(rest + 1, pod)) ||
            (of_kind && !strcmp(of_kind, pod)));
}

uint64_t report_name_key(const char *name)
{
    const char *slash = strrchr(name, '/');
    const struct name_parts parts = split_name(slash ? slash + 1 : name);
    uint64_t key = 0xcbf29ce484222325; /* FNV-1a. It is stored, so it must not change. */

    for (const char *c = parts.job; *c; c++)
        key = (key ^ (unsigned char)*c) * 0x100000001b3;
    return key;
}

size_t report_keys(const struct job_report *report, uint64_t keys[REPORT_MAX_KEYS])
{
    const char *names[REPORT_MAX_KEYS] = { report->id, report->description.details[JOB_ARRAY],
                                           report->description.details[JOB_POD] };
    size_t count = 0;

    for (size_t i = 0; i < REPORT_MAX_KEYS; i++)
        if (*names[i])
            keys[count++] = report_name_key(names[i]);
    return count;
}

bool report_query_may_read(const struct report_query *query, uid_t owner)
{
    return query->uid == 0 || (query->uid == owner && owner != JOB_NO_UID);
}

static bool matches(const struct report_query *query, const char *id, uid_t owner,
                    const struct job_description *description)
{
    return report_query_may_read(query, owner) &&
           (is_same_id(query->name, id) || !strcmp(query->name, description->details[JOB_ARRAY]) ||
            is_pod_called(description, query->name));
}

bool report_query_names(const struct report_query *query, const struct job_identity *job)
{
    return matches(query, job->id, job->uid, &job->description);
}

bool report_query_matches(const struct report_query *query, const struct job_report *report)
{
    return matches(query, report->id, report->uid, &report->description);
}
