#include "groups/group_catalog.h"

#include "groups/gpu/group.h"

int group_catalog_list(const struct group_catalog *group_catalog, struct names *names,
                       struct error *err)
{
    return group_catalog->machine ? group_list(group_catalog->machine, names, err)
                                  : group_file_list(group_catalog->gpus, NULL, names, err);
}

int group_catalog_load(const struct group_catalog *group_catalog, const char *name,
                       struct group **out, struct error *err)
{
    return group_catalog->machine
               ? group_load(group_catalog->machine, name, &(struct group_options){ 0 }, out, err)
               : gpu_group_load(group_catalog->gpus, name, out, err);
}
