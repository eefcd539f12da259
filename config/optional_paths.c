/* The readers of paths that may be off. */
#include "config/values.h"

#include <string.h>
#include <sys/un.h>

/* Leaves NULL for off. What is neither on nor off goes to `read_path`. */
static int read_path_or_off(const struct config_reading *reading, const struct node *node,
                            value_reader *read_path, const char **path)
{
    struct error ignored;
    bool on;

    if (read_bool(&(struct config_reading){ reading->key, reading->arena, &ignored }, node, &on))
        return read_path(reading, node, path);
    *path = NULL;
    return on ? bad_value(reading, node, "\"%s\" is not a path", node->text) : 0;
}

int read_socket_path(const struct config_reading *reading, const struct node *node, void *field)
{
    const size_t longest = sizeof(struct sockaddr_un){ 0 }.sun_path - 1;
    int rc = read_path_or_off(reading, node, read_text, field);

    if (!rc && strlen(node->text) > longest)
        return bad_value(reading, node, "a socket's path has at most %zu bytes", longest);
    return rc;
}

int read_folder_or_off(const struct config_reading *reading, const struct node *node, void *field)
{
    const char **path = field;
    int rc = read_path_or_off(reading, node, read_folder, path);

    if (!rc && !*path)
        *path = "";
    return rc;
}

int read_file_or_off(const struct config_reading *reading, const struct node *node, void *field)
{
    return read_path_or_off(reading, node, read_credential_path, field);
}
