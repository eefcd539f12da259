#include "agent/service/folder_owner.h"

#include "common/os/system_ops.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* One name at a time, since the user may own a folder on the way. Returns the descriptor. */
static int make_and_open(const char *folder)
{
    char path[PATH_MAX], *rest;

    if (snprintf(path, sizeof path, "%s", folder) >= PATH_MAX)
        return -ENAMETOOLONG;

    int fd = open("/", FOLDER_FLAGS);
    if (fd < 0)
        return -errno;
    for (char *name = strtok_r(path, "/", &rest), *next; fd >= 0 && name; name = next) {
        int parent = fd;

        next = strtok_r(NULL, "/", &rest);
        if ((!next && mkdirat(parent, name, 0700) && errno != EEXIST) ||
            (fd = openat(parent, name, FOLDER_FLAGS)) < 0)
            fd = error_negative(errno);
        close(parent);
    }
    return fd;
}

/* A file with a second name may be anyone's. */
static int give_file(int folder_fd, const char *name, uid_t uid, gid_t gid)
{
    struct stat file;
    int rc = 0, fd = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return -errno;
    if (fstat(fd, &file) || (S_ISREG(file.st_mode) && file.st_nlink == 1 && file.st_uid != uid &&
                             fchownat(fd, "", uid, gid, AT_EMPTY_PATH)))
        rc = -errno;
    close(fd);
    return rc;
}

/* For the child, whose exit closes the folder. */
static int give_folder(const char *path, const struct own_files *own, uid_t uid, gid_t gid)
{
    int rc = 0, fd = make_and_open(path);
    struct stat folder, witness;

    if (fd < 0)
        return fd;

    DIR *listing = fdopendir(fd);
    if (!listing || flock(fd, LOCK_EX | LOCK_NB) || fstat(fd, &folder))
        return -errno;

    if (own->witness && folder.st_uid == uid &&
        !fstatat(fd, own->witness, &witness, AT_SYMLINK_NOFOLLOW) && witness.st_uid == uid)
        return 0;

    bool shared = folder.st_mode & S_ISVTX, has_witness = false;
    for (const struct dirent *entry; !rc && (entry = readdir(listing));) {
        if (own->witness && !strcmp(entry->d_name, own->witness))
            has_witness = true;
        else if (own->test(entry->d_name))
            rc = give_file(fd, entry->d_name, uid, gid);
        else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            shared = true;
    }
    if (!rc && has_witness)
        rc = give_file(fd, own->witness, uid, gid);
    return !rc && !shared && folder.st_uid != uid && fchown(fd, uid, gid) ? -errno : rc;
}

/* The pipe closes when the child ends. Its status is an errno. */
static int await_child(pid_t child, int pipe_fd, int64_t patience_ns)
{
    int status = 0;

    if (linux_os.wait(&linux_os, os_now_ns(&linux_os) + patience_ns, pipe_fd) != 1)
        return -ETIMEDOUT;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

/* In a child: a thread that hangs on the disk would keep the process from changing its user. */
static int give_in_child(const char *folder, const struct own_files *own, uid_t uid, gid_t gid,
                         int64_t patience_ns)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC))
        return -errno;

    pid_t child = fork();
    if (!child)
        _exit(-give_folder(folder, own, uid, gid));

    int rc = child < 0 ? -errno : 0;
    close(ends[1]);
    if (!rc)
        rc = await_child(child, ends[0], patience_ns);
    close(ends[0]);
    return rc;
}

int folder_hand_over(const char *folder, const struct own_files *own, uid_t uid, gid_t gid,
                     int64_t patience_ns, struct error *err)
{
    int rc = give_in_child(folder, own, uid, gid, patience_ns);

    if (!rc)
        return 0;
    error_record(err, -rc, "cannot give the folder %s to the agent's user: %s", folder,
                 rc == -EWOULDBLOCK ? "the folder is in use" : strerror(-rc));
    return rc == -ENOTDIR || rc == -ELOOP
               ? error_remedy(err, "name a folder by a path without symbolic links")
               : rc;
}
