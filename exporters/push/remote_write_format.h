/* The row of Prometheus's remote write protocol in the table of formats. */
#pragma once

#include "exporters/push/format.h"

extern const struct push_format remote_write_format;
