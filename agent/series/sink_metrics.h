/* Checks the gauges that a ClusterCockpit sink asks for against those of this node. */
#pragma once

#include "agent/series/publisher.h"

/* Only warns, since other nodes may have the gauge. The default metrics are not checked. */
void sink_metrics_log_missing(const struct config *config, const struct publisher *publisher);
