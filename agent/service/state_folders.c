#include "agent/service/state_folders.h"

#include "agent/reports/report_archive.h"
#include "agent/reports/report_folder.h"
#include "agent/reports/report_store.h"
#include "agent/service/folder_owner.h"
#include "agent/service/privileges.h"
#include "agent/service/state_file.h"
#include "common/log.h"
#include "common/os/worker.h"
#include "exporters/spool/spool.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SPOOLS_FOLDER "spools"
#define DISK_PATIENCE_NS (3 * NS_PER_S)

const char *state_folder(const char *name, char path[PATH_MAX])
{
    const char *state = getenv("STATE_DIRECTORY"); /* a list, with colons */

    if (!state || *state != '/')
        return NULL;
    snprintf(path, PATH_MAX, "%.*s/%s", (int)strcspn(state, ":"), state, name);
    return path;
}

struct spool_search {
    char path[PATH_MAX];
    struct roster roster;
};

static void search_spools(void *context)
{
    struct spool_search *search = context;

    roster_load(&search->roster, search->path);
}

int state_folders_find_spools(char path[PATH_MAX], struct roster *roster, struct error *err)
{
    static const struct worker_ops ops = { "hpmon-spools", search_spools, free };
    struct spool_search *search;
    struct worker *worker;

    *path = '\0';
    roster_load(roster, NULL);
    if (!state_folder(SPOOLS_FOLDER, path))
        return 0;
    if (!(search = calloc(1, sizeof *search)))
        return error_no_memory(err);
    memcpy(search->path, path, PATH_MAX);

    int rc = worker_run(&ops, search, &worker, err);
    if (rc) {
        free(search);
        return rc;
    }
    if (worker_await(worker, worker_deadline(DISK_PATIENCE_NS))) {
        *roster = search->roster;
        worker_finish(worker, INT64_MAX);
    } else {
        log_warning("sinks run without their default spools: the disk of %s does not answer; "
                    "repair the disk, and restart the agent",
                    path);
        worker_stop(worker);
        *path = '\0';
    }
    return 0;
}

/* A folder that is left as it is may still work, and its writer says so if it does not. */
static bool hand_over(const char *what, const char *folder, struct own_files own,
                      const struct account *account)
{
    struct error problem;

    if (!folder || !*folder ||
        !folder_hand_over(folder, &own, account->uid, account->gid, DISK_PATIENCE_NS, &problem))
        return true;
    log_warning("%s: %s", what, error_text(&problem));
    return false;
}

/* Their parent goes too, even without a sink, since a reload may add one. */
static void hand_over_default_spools(const char *spools, const struct account *account)
{
    struct buffer path = { 0 };

    if (!hand_over("spools", spools, (struct own_files){ roster_is_spool_name }, account))
        return;
    for (size_t place = 0; place < ROSTER_PLACES; place++)
        if (!access(roster_spool_path(spools, place, &path), F_OK))
            hand_over("spools", path.data, (struct own_files){ spool_owns }, account);
    buffer_free(&path);
}

static void hand_over_reports(const char *folder, const struct account *account)
{
    char archive[REPORT_PATH_SIZE];

    if (!folder ||
        !hand_over("job reports", folder, (struct own_files){ report_folder_owns }, account))
        return;
    snprintf(archive, sizeof archive, "%s/" REPORT_ARCHIVE_NAME, folder);
    hand_over("job reports", archive, (struct own_files){ report_archive_owns, REPORT_LEDGER_NAME },
              account);
}

void state_folders_hand_over(const struct config *config)
{
    struct account account;
    struct error problem;
    char path[PATH_MAX];

    if (geteuid() != 0 || !config->user || privileges_find_user(config->user, &account, &problem))
        return;
    VECTOR_FOR_EACH(sink, &config->sinks)
        hand_over(sink->name, sink->spool_dir, (struct own_files){ spool_owns }, &account);
    if (state_folder(SPOOLS_FOLDER, path))
        hand_over_default_spools(path, &account);
    hand_over("state", state_folder(STATE_FILES_FOLDER, path),
              (struct own_files){ state_file_owns }, &account);
    hand_over_reports(report_store_folder(config, path), &account);
}
