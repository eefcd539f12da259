#include "groups/group_catalog.h"

#include "groups/gpu/group.h"

int shelf_list(const struct shelf *shelf, struct names *names, struct error *err)
{
    return shelf->machine ? group_list(shelf->machine, names, err)
                          : group_file_list(shelf->gpus, NULL, names, err);
}

int shelf_load(const struct shelf *shelf, const char *name, struct group **out, struct error *err)
{
    return shelf->machine ? group_load(shelf->machine, name, &(struct group_options){ 0 }, out, err)
                          : gpu_group_load(shelf->gpus, name, out, err);
}
