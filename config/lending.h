/* The keys of the section "lending". Private to this folder. */
#pragma once

#include "config/values.h"

extern const struct key lending_keys[];
