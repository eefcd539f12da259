/* The readers of paths that may be off. */
#include "config/values.h"

#include <string.h>
#include <sys/un.h>

/* Leaves NULL for off. */
static int read_path_or_off(const struct config_reading *reading, const struct node *node,
                            const char **path)
{
    struct error ignored;
    bool on;
    int rc = read_text(reading, node, path);

    if (rc ||
        read_bool(&(struct config_reading){ reading->key, reading->arena, &ignored }, node, &on))
        return rc;
    *path = NULL;
    return on ? bad_value(reading, node, "\"%s\" is not a path", node->text) : 0;
}

int read_socket_path(const struct config_reading *reading, const struct node *node, void *field)
{
    const size_t longest = sizeof(struct sockaddr_un){ 0 }.sun_path - 1;
    int rc = read_path_or_off(reading, node, field);

    if (!rc && strlen(node->text) > longest)
        return bad_value(reading, node, "a socket's path has at most %zu bytes", longest);
    return rc;
}

int read_folder_or_off(const struct config_reading *reading, const struct node *node, void *field)
{
    const char **path = field;
    int rc = read_path_or_off(reading, node, path);

    if (!rc && !*path)
        *path = "";
    else if (!rc && **path != '/')
        return bad_value(reading, node, "expected a folder's absolute path");
    return rc;
}

int read_file_or_off(const struct config_reading *reading, const struct node *node, void *field)
{
    const char **path = field;
    int rc = read_path_or_off(reading, node, path);

    if (!rc && *path && **path != '/')
        return bad_value(reading, node, "expected a file's absolute path");
    return rc;
}
