/* A folder of numbered records, one to a file. Calls wait for the disk. For one thread at a time.
 */
#pragma once

#include "common/error.h"
#include "exporters/spool/format.h"

struct spool {
    const char *folder; /* set this and lock_fd = -1, and zero the rest */
    int lock_fd;        /* not negative once the spool is open */
    uint64_t last_number;
    struct gzip gzip, framer;
    struct buffer file, plain;
    struct spool_record last_read; /* a large one is sent in many requests */
    uint64_t last_read_number;
};

struct spool_file {
    uint64_t number; /* never 0 */
    size_t bytes;
};

/* Gets a record without its bytes, or NULL for a damaged file. Returns 0 or -ENOMEM. */
typedef int spool_visitor(void *context, struct spool_file file, const struct spool_record *record);

/* Whether a spool makes files of this name. */
bool spool_owns(const char *name);
/* Makes the folder if need be, locks it, and visits its files from the newest to the oldest.
 * Files of a later format, and those that we may not read, are left alone. After a failure it may
 * be called again. */
int spool_open(struct spool *spool, spool_visitor *visit, void *context, struct error *err);
/* Adds a file if file->number is 0, and else replaces that one. A failure changes nothing. */
int spool_write(struct spool *spool, const struct spool_record *record, bool compress,
                struct spool_file *file, struct error *err);
/* The record is valid until the next call. Returns 0 or -errno. */
int spool_read(struct spool *spool, uint64_t number, struct spool_record *record);
void spool_remove(const struct spool *spool, uint64_t number);
void spool_close(struct spool *spool);
