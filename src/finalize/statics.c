#include "finalize/statics.h"

#include "base/cleanup.h"

#include <inttypes.h>

// A variable that is no larger than a lock is that lock, wherever its futex lies.
enum { LARGEST_LOCK_BYTES = 64 };

void statics_find_names(struct file_study *file)
{
	vec_for_each(value, &file->origin->statics) {
		struct static_name found = {0};
		uint64_t size = 0;
		found.symbol = binary_data_name(file->binary, value->address, &found.offset, &size);
		found.offset = size > LARGEST_LOCK_BYTES ? found.offset : 0;
		vec_push(&file->static_names, found);
	}
}

void statics_apply_names(const struct file_study *file, const struct profile *earlier,
			 struct profile *profile)
{
	for (size_t i = 0; i < file->static_names.count; i++) {
		struct static_name found = file->static_names.items[i];
		uint32_t index = file->origin->statics.items[i].value;
		struct label_value *value = &profile->label_values.items[index];
		if (*value->name)
			continue;
		const struct label_value *known = index < earlier->label_values.count
							  ? &earlier->label_values.items[index]
							  : NULL;
		if (found.symbol) {
			scoped_free char *name =
				found.offset
					? xasprintf("%s+0x%" PRIx64, found.symbol, found.offset)
					: xstrdup(found.symbol);
			value->name = profile_text(profile, name);
		} else if (known && known->address == value->address) {
			value->name = profile_text(profile, known->name);
		}
	}
}
