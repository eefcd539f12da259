/* The names that a site cannot give to a label of its own. */
#pragma once

/* Who uses this name as a label or a tag already, such as "hpmon", or NULL. */
const char *label_name_owner(const char *name);
