/* What reaches the agent while it runs. The input is "c" and a request on the control socket, "s"
 * and a spool file, or "m" and a spool file whose checksums are first mended. Also "r" and the
 * counts that it relays, "b" and a borrower's files in /proc, and "w" and the spooled records
 * of remote write. "p" is followed by InfluxDB's reply to a partial write. */
#include "support.h"

#include "agent/control/request.h"
#include "agent/jobs/note.h"
#include "agent/lending/borrower.h"
#include "exporters/format/remote_write.h"
#include "exporters/push/partial_write.h"
#include "exporters/spool/format.h"
#include "groups/counting/relay_message.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Places in a spool file's header. */
enum { LENGTH_AT = 28, LINES_CRC_AT = 32, HEADER_CRC_AT = 36 };

static void read_note(const char *text)
{
    struct job_note note, again;
    struct buffer formatted = { 0 };
    struct error err = { 0 };

    if (!fuzz_succeeded(job_note_parse(&note, text, &err), &err))
        return;
    job_note_format(&note, &formatted);
    REQUIRE(!job_note_parse(&again, buffer_text(&formatted), &err));
    REQUIRE(again.uid == note.uid && again.description.gpus == note.description.gpus);
    for (enum job_detail detail = 0; detail < JOB_DETAIL_COUNT; detail++) {
        REQUIRE(!strcmp(again.description.details[detail], note.description.details[detail]));
        REQUIRE(!strpbrk(note.description.details[detail], "\n\033"));
    }
    buffer_free(&formatted);
}

static void read_request(const char *bytes, size_t length)
{
    static const struct control_verb verbs[] = { { "status" },
                                                 { "lend" },
                                                 { "pause", .takes_argument = true },
                                                 { "describe", .takes_argument = true },
                                                 { 0 } };
    struct control_request request;
    struct error err = { 0 };
    int rc = control_request_parse(verbs, bytes, length, &request, &err);

    if (rc == -EAGAIN)
        REQUIRE(length < CONTROL_MAX_REQUEST_BYTES && !memchr(bytes, '\n', length));
    if (!fuzz_succeeded(rc, &err))
        return;
    REQUIRE(request.verb->takes_argument || !*request.argument);
    REQUIRE(strlen(request.argument) < length);
    read_note(request.argument);

    int64_t duration_ns;
    if (fuzz_succeeded(control_read_pause(request.argument, &duration_ns, &err), &err))
        REQUIRE(duration_ns >= 0);
}

static void read_relayed_counts(const char *bytes, size_t length)
{
    struct relay_message message = { 0 }, again = { 0 };
    struct buffer text = { 0 };
    struct error err = { 0 };

    if (fuzz_succeeded(relay_read(&message, bytes, length, &err), &err)) {
        REQUIRE(message.window.step_ns > 0 && bytes[length - 1] == '\n');
        REQUIRE(message.window.age_ns >= 0 &&
                message.window.age_ns + message.window.length_ns >= 0);
        relay_write_window(&text, &message.window);
        REQUIRE(!relay_read(&again, text.data, text.length, &err));
        REQUIRE(!memcmp(&again.window, &message.window, sizeof again.window));
    }
    buffer_free(&text);
    arena_free(&again.arena);
    arena_free(&message.arena);
}

/* A user chooses the names of their program and of the cgroups below their own. */
static void read_borrower(const uint8_t *data, size_t size)
{
    struct fake_os *fake = fake_new();
    const struct process_trees trees = { &fake->os, "/proc", "/cgroup" };
    char *status = fuzz_text(data, size), *cgroups = status;
    struct borrower borrower;
    struct error err = { 0 };

    strsep(&cgroups, SEPARATOR);

    char *stat = cgroups;
    strsep(&stat, SEPARATOR);
    fake_write(fake, stat ? stat : "7 (perf) R 1 7 7 0 -1 0 0\n", "/proc/7/stat");
    fake_write(fake, status, "/proc/7/status");
    fake_write(fake, cgroups, "/proc/7/cgroup");
    fake_write(fake, "0-3", "/sys/devices/system/cpu/online");
    fake_write(fake, "cpuset", "/cgroup/cgroup.controllers");
    fake_write(fake, "1", "/cgroup/job/cpuset.cpus.effective");
    fake_write(fake, "2", "/cgroup/cpuset/job/cpuset.effective_cpus");
    if (fuzz_succeeded(borrower_identify(&borrower, &trees, 7, &err), &err) &&
        fuzz_succeeded(borrower_find_cpus(&borrower, &trees, &err), &err))
        REQUIRE(cpuset_count(&borrower.cpus) == 1 || cpuset_count(&borrower.cpus) == 4);
    free(status);
    fake_free(fake);
}

static void write_spool_file_again(const struct spool_record *record)
{
    struct buffer file = { 0 }, plain = { 0 };
    struct spool_record again;
    struct gzip gzip = { 0 };

    spool_encode(record, &gzip, &file);
    REQUIRE(!spool_decode(file.data, file.length, &again, &plain));
    REQUIRE(again.points == record->points && again.running_ns == record->running_ns);
    REQUIRE(again.length == record->length && !memcmp(again.bytes, record->bytes, again.length));

    /* Neither a torn write nor a flipped bit may pass. */
    size_t place = ((uint64_t)record->running_ns + record->dialect) % file.length;
    REQUIRE(spool_decode(file.data, place, &again, &plain) == -EBADMSG);
    file.data[place] ^= 1;
    REQUIRE(spool_decode(file.data, file.length, &again, &plain) == -EBADMSG);
    gzip_free(&gzip);
    buffer_free(&file);
    buffer_free(&plain);
}

static void read_refusal(const char *bytes, size_t length)
{
    char *body = strndup(bytes, length);

    REQUIRE(body);
    REQUIRE(!partial_write_count(body) || strstr(body, "partial write"));
    free(body);
}

static void read_spool_file(const char *bytes, size_t length)
{
    struct spool_record record;
    struct buffer plain = { 0 };
    int rc = spool_decode(bytes, length, &record, &plain);

    REQUIRE(!rc || rc == -EBADMSG || rc == -ENOTSUP);
    if (!rc)
        write_spool_file_again(&record);
    buffer_free(&plain);
}

static void read_remote_write_records(const char *bytes, size_t length)
{
    for (size_t size; (size = remote_write_record_length(bytes, length)); length -= size) {
        REQUIRE(size <= length && !remote_write_record_length(bytes, size - 1));
        bytes += size;
    }
}

static void put(uint8_t *place, uint64_t number)
{
    uint32_t word = htole32((uint32_t)number);

    memcpy(place, &word, sizeof word);
}

/* Chance alone would never get past the checksums. */
static void mend_and_read(const uint8_t *data, size_t size)
{
    uint8_t *file = malloc(size);
    size_t length = size - SPOOL_HEADER_BYTES;

    REQUIRE(file);
    memcpy(file, data, size);
    if (!file[LENGTH_AT])
        put(file + LENGTH_AT, length);
    put(file + LINES_CRC_AT, crc32(0, file + SPOOL_HEADER_BYTES, (uInt)length));
    put(file + HEADER_CRC_AT, crc32(0, file, HEADER_CRC_AT));
    read_spool_file((const char *)file, size);
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && *data == 'c')
        read_request((const char *)data + 1, size - 1);
    else if (size && *data == 'r')
        read_relayed_counts((const char *)data + 1, size - 1);
    else if (size && *data == 'b')
        read_borrower(data + 1, size - 1);
    else if (size && *data == 'w')
        read_remote_write_records((const char *)data + 1, size - 1);
    else if (size && *data == 'p')
        read_refusal((const char *)data + 1, size - 1);
    else if (size && *data == 's')
        read_spool_file((const char *)data + 1, size - 1);
    else if (size > SPOOL_HEADER_BYTES && *data == 'm')
        mend_and_read(data + 1, size - 1);
    return 0;
}
