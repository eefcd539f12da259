/* The reader of the control socket's path. */
#include "config/values.h"

#include <string.h>
#include <sys/un.h>

int read_socket_path(const struct reading *reading, const struct node *node, void *field)
{
    const size_t longest = sizeof(struct sockaddr_un){ 0 }.sun_path - 1;
    struct error ignored;
    bool on;
    int rc = read_text(reading, node, field);

    if (rc)
        return rc;
    if (!read_bool(&(struct reading){ reading->key, reading->arena, &ignored }, node, &on)) {
        *(const char **)field = NULL;
        return on ? bad_value(reading, node, "\"%s\" is not a path", node->text) : 0;
    }
    if (strlen(node->text) > longest)
        return bad_value(reading, node, "a socket's path has at most %zu bytes", longest);
    return 0;
}
