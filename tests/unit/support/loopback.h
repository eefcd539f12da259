/* What the tests of the network exporters share. Each function fails the test if it cannot. */
#pragma once

#include "common/buffer.h"
#include "common/snapshot/snapshot.h"

/* Has hpmon_cpu_load for CPUs 0 to count - 1, all with the given value, from the host n1. */
struct snapshot *load_snapshot(int cpu_count, double value);

/* A socket that is bound to a free port of 127.0.0.1, and does not listen yet. */
int loopback_bind(int *port);
int loopback_connect(int port);
void send_text(int fd, const char *text);
/* Replaces `message` with an HTTP request or response, and returns its body. */
const char *receive_http(int fd, struct buffer *message);
