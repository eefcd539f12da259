/* What a measurement tells its user, from the banner to the warnings. */
#pragma once

#include "perfctr/markers.h"

/* The banner, what -V adds, and a timeline's headers. */
int publish_start(struct measurement *m, struct result_output *output, struct error *err);
/* One line of a timeline. The set then counts from zero again. */
int publish_sample(struct measurement *m, struct set *set, double seconds,
                   struct result_output *output, struct error *err);
/* A line for each -W, of the interval that has just ended. */
int publish_gpu_sample(struct measurement *m, double seconds, struct result_output *output,
                       struct error *err);
/* The tables, which a timeline does not have, and then the warnings. */
int publish_end(struct measurement *m, struct result_output *output, struct error *err);
/* The same in marker mode, with tables for each region. */
int publish_regions(struct measurement *m, const struct markers *markers,
                    struct result_output *output, struct error *err);
