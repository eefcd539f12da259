/* The traffic of network interfaces. By default only hardware counts: a bond, a bridge, a VLAN or a
 * container's veth carries the same packets once more. */
#include "collectors/host/shapes.h"

#include "common/text.h"

#include <string.h>

enum { RX_BYTES, RX_PACKETS, RX_ERRORS, RX_DROPS, TX_BYTES, TX_PACKETS, TX_ERRORS, TX_DROPS };

#define METRIC(name, help) HOST_METRIC("device", "network", name, help, true)

static const struct collector_metric metrics[] = {
    [RX_BYTES] = METRIC("receive_bytes_total", "Data that the interface received, without RDMA."),
    [RX_PACKETS] = METRIC("receive_packets_total", "Packets that the interface received."),
    [RX_ERRORS] = METRIC("receive_errors_total", "Bad packets that the interface received."),
    [RX_DROPS] = METRIC("receive_drops_total", "Packets that arrived and were dropped or missed."),
    [TX_BYTES] = METRIC("transmit_bytes_total", "Data that the interface sent, without RDMA."),
    [TX_PACKETS] = METRIC("transmit_packets_total", "Packets that the interface sent."),
    [TX_ERRORS] = METRIC("transmit_errors_total", "Packets that the interface failed to send."),
    [TX_DROPS] = METRIC("transmit_drops_total", "Packets that were dropped on their way out."),
};

static const struct host_column columns[] = {
    { 0, RX_BYTES, 1 }, { 1, RX_PACKETS, 1 }, { 2, RX_ERRORS, 1 },  { 3, RX_DROPS, 1 },
    { 8, TX_BYTES, 1 }, { 9, TX_PACKETS, 1 }, { 10, TX_ERRORS, 1 }, { 11, TX_DROPS, 1 },
};

static int discover_interfaces(struct collection *self)
{
    return host_choose_devices(self, "/sys/class/net", "/sys/devices/virtual/net");
}

/* /proc/net shows the reader's own namespace. In a container, the node's is that of its init. */
static const char *table_path(const struct collection *self)
{
    return strcmp(self->options->proc_root, "/proc") != 0 ? "/proc/1/net/dev" : "/proc/net/dev";
}

static int read_interfaces(struct collection *self)
{
    const struct names *chosen = self->state;
    char *text;
    int rc = chosen->count ? collection_read(self, &text, "%s", table_path(self)) : -ENOENT;

    for (char *line; !rc && (line = host_next_line(&text));) {
        char *colon = strchr(line, ':'); /* a heading has none, nor has a name */

        if (!colon)
            continue;
        *colon = '\0';

        const char *name = text_trim(line);
        if (names_find(chosen, name) >= 0)
            rc = host_emit_columns(self, colon + 1, columns, COUNT_OF(columns), LABELS(name));
    }
    return rc;
}

const struct collector network_collector = { "network", metrics, COUNT_OF(metrics),
                                             discover_interfaces, read_interfaces };
