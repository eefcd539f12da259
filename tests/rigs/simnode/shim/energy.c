/* The energy_uj files of powercap, which count and wrap. powercap.py makes their meters. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

static const char file_name[] = "energy_uj";

struct meter {
    double first_uj;
    struct rate microwatts;
    uint64_t range_uj;
    /* It starts at its first reading, so that a slow start of the reader cannot miss the wrap. */
    struct instant start;
};

bool is_energy_file(const char *path)
{
    return strncmp(path, "/sys/", strlen("/sys/")) == 0 &&
           strcmp(strrchr(path, '/') + 1, file_name) == 0 && simulating();
}

static int read_meter(int fd, uint64_t *microjoules)
{
    struct meter meter;
    if (flock(fd, LOCK_EX) || pread(fd, &meter, sizeof meter, 0) != sizeof meter)
        return -EIO;

    struct instant now = instant_now();
    if (!meter.start.ns) {
        meter.start = now;
        if (pwrite(fd, &meter, sizeof meter, 0) != sizeof meter)
            return -EIO;
    }
    double used = meter.microwatts.steady * (double)(now.ns - meter.start.ns) +
                  meter.microwatts.work * (now.work_ns - meter.start.work_ns);
    *microjoules = (uint64_t)(meter.first_uj + used / 1e9) % meter.range_uj;
    return 0;
}

static int file_holding(uint64_t number)
{
    int fd = memfd_create(file_name, MFD_CLOEXEC);
    if (fd < 0)
        return -errno;

    char text[24]; /* dprintf() would allocate, and tests count the program's allocations */
    int length = snprintf(text, sizeof text, "%" PRIu64 "\n", number);
    if (pwrite(fd, text, (size_t)length, 0) == length)
        return fd;
    close(fd);
    return -EIO;
}

int energy_open(const char *path)
{
    char meter_path[PATH_MAX];
    uint64_t microjoules = 0;

    if (access(path, F_OK))
        return -errno;
    int folder_length = (int)(strlen(path) - strlen(file_name));
    snprintf(meter_path, sizeof meter_path, "%.*s.meter", folder_length, path);
    int meter = REAL(open)(meter_path, O_RDWR | O_CLOEXEC);
    if (meter < 0)
        return errno == ENOENT ? -EACCES : -errno;

    int result = read_meter(meter, &microjoules);
    REAL(close)(meter);
    return result < 0 ? result : file_holding(microjoules);
}
