// What reports say only of a job: the least, mean and most over its ranks.
#pragma once

#include "present/report/report.h"

// For a flat report, unless its rows already lie within ranks. They use the rows' first cells.
void add_rank_columns(struct table *table, const struct grouping *grouping);
struct error *fill_rank_cells(struct report *report, struct rows *rows);

// The summary's section.
struct error *add_ranks(struct report *report);
