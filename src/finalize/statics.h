// Names the label values, such as locks, that are variables of a module.
#pragma once

#include "finalize/study.h"

// Call it before binary_describe, on the thread that reads the file.
void statics_find_names(struct file_study *file);
// A value keeps the name that its program gave it, and failing a symbol, the one that it had.
void statics_apply_names(const struct file_study *file, const struct profile *earlier,
			 struct profile *profile);
