/* What a measurement tells its user, from the banner to the warnings. */
#pragma once

#include "perfctr/markers.h"

/* Opens the output, and prints the banner, what -V adds, and a timeline's headers. */
int publish_start(struct measurement *m, struct error *err);
/* A timeline's lines of the interval that has just ended: one for each -W and, unless it is NULL,
 * one for the set, which then counts from zero again. */
int publish_sample(struct measurement *m, struct set *set, double seconds, struct error *err);
/* The tables, which a timeline does not have, and then the warnings. */
int publish_end(struct measurement *m, struct error *err);
/* The same in marker mode, with tables for each region. */
int publish_regions(struct measurement *m, const struct markers *markers, struct error *err);
