#include "exporters/push/secret.h"

#include "common/os/system_ops.h"
#include "common/text.h"

#include <string.h>
#include <sys/param.h>

enum { PIECE_BYTES = 8 };

/* A line ending within a header would end the headers, and the server would see no points. */
static bool is_one_line(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f)
            return false;
    return true;
}

static int extract(const struct buffer *file, char *secret, struct error *err)
{
    static const char blanks[] = " \t\r\n";
    const char *text = buffer_text(file), *end = text + file->length;
    const char *after_bom = text_after(text, "\xef\xbb\xbf");

    text = after_bom ? after_bom : text;
    text += strspn(text, blanks);
    while (end > text && end[-1] && strchr(blanks, end[-1]))
        end--;

    size_t length = (size_t)(end - text);
    if (!length)
        return error_set(err, EINVAL, "the file is empty");
    if (!is_one_line(text, length))
        return error_set(err, EINVAL, "the file holds several lines or a control character");
    memcpy(secret, text, length);
    secret[length] = '\0';
    return 0;
}

int secret_read(const char *path, char secret[SECRET_MAX_BYTES + 1], struct error *err)
{
    struct buffer file = { 0 };
    int rc = linux_os.read_file(&linux_os, path, SECRET_MAX_BYTES, &file);

    rc = rc ? error_set(err, -rc, "%s", strerror(-rc)) : extract(&file, secret, err);
    buffer_free(&file);
    return rc ? error_prefix(err, "cannot use %s", path) : 0;
}

void secret_redact(char *text, const char *secret)
{
    size_t secret_length = strlen(secret), piece = MIN(secret_length, PIECE_BYTES);
    size_t length = strlen(text), hide_until = 0;
    char *basic = strcasestr(text, "Basic ");

    if (!secret_length)
        return;
    for (size_t i = 0; i < length; i++) {
        if (i + piece <= length && memmem(secret, secret_length, text + i, piece))
            hide_until = i + piece;
        if (i < hide_until)
            text[i] = '*';
    }
    if (basic)
        basic[strlen("Basic")] = '\0';
}
