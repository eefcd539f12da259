/* A result as LIKWID's text tables. Each appends; a lack of memory shows in out->failed. */
#pragma once

#include "common/buffer.h"
#include "exporters/tables/result.h"

void table_rule(struct buffer *out);
/* The CPU's name, type and clock. */
void table_cpu(const struct result_info *info, struct buffer *out);
/* The same between two rules. */
void table_banner(const struct result_info *info, struct buffer *out);
/* A heading, then events and metrics, each with its statistics. */
void table_result(const struct result *result, struct buffer *out);
/* As in a file: after a banner, and with no empty lines. */
void table_file_result(const struct result_info *info, const struct result *result,
                       struct buffer *out);
