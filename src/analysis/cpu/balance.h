// How evenly the ranks of a job share its work.
#pragma once

#include "present/report/report.h"

struct error *add_balance(struct report *report);
