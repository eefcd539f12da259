#include "exporters/spool/label.h"

#include "exporters/push/format.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

enum { LABEL_FORMAT = 1 };

/* Little-endian. */
struct stored_label {
    uint64_t points_dropped;
    uint32_t traits[TRAITS];
    uint16_t format, is_victoria;
    uint32_t crc;
};

_Static_assert(sizeof(struct stored_label) == 40, "the label has no padding");

static uint32_t checksum_of(const char *text)
{
    return text ? (uint32_t)crc32(0, (const Bytef *)text, (uInt)strlen(text)) : 0;
}

struct sink_traits sink_traits_of(const struct sink_settings *settings)
{
    return (struct sink_traits){ {
        [TRAIT_DIALECT] = push_format_of(settings)->dialect,
        [TRAIT_SPOOL_DIR] = checksum_of(settings->spool_dir), /* 0 also for "", which is off */
        [TRAIT_NAME] = checksum_of(settings->name),
        [TRAIT_NAME_BUT_SCHEME] = checksum_of(strchr(settings->name, ':')),
        [TRAIT_DATABASE] = checksum_of(settings->database),
        [TRAIT_URL] = checksum_of(settings->url),
    } };
}

static uint32_t crc_of(const struct stored_label *stored)
{
    return htole32((uint32_t)crc32(0, (const Bytef *)stored, offsetof(struct stored_label, crc)));
}

/* The start of the agent reads labels, and must not wait for a pipe of that name. */
static int open_label(const char *folder, int flags)
{
    char path[PATH_MAX + sizeof "/" SPOOL_LABEL_FILE];

    snprintf(path, sizeof path, "%s/" SPOOL_LABEL_FILE, folder);
    return open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

bool spool_label_read(const char *folder, struct spool_label *label)
{
    struct stored_label stored;
    int fd = open_label(folder, O_RDONLY);

    if (fd < 0)
        return false;

    ssize_t length = read(fd, &stored, sizeof stored);
    close(fd);
    if (length != sizeof stored || stored.crc != crc_of(&stored) ||
        le16toh(stored.format) != LABEL_FORMAT)
        return false;
    label->points_dropped = le64toh(stored.points_dropped);
    label->is_victoria = stored.is_victoria;
    for (int i = 0; i < TRAITS; i++)
        label->traits.of[i] = le32toh(stored.traits[i]);
    return true;
}

int spool_label_write(const char *folder, const struct spool_label *label)
{
    struct stored_label stored = { htole64(label->points_dropped), .format = htole16(LABEL_FORMAT),
                                   .is_victoria = htole16(label->is_victoria) };
    int fd = open_label(folder, O_WRONLY | O_CREAT);

    if (fd < 0)
        return -errno;
    for (int i = 0; i < TRAITS; i++)
        stored.traits[i] = i == TRAIT_SPOOL_DIR ? 0 : htole32(label->traits.of[i]);
    stored.crc = crc_of(&stored);

    int rc = buffer_write(&(struct buffer){ (char *)&stored, sizeof stored }, fd);
    close(fd);
    return rc;
}
