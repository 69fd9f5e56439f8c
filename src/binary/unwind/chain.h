// With each sample the kernel follows the frame pointer, however far that leads. Its chain is right
// only as long as each function keeps a frame pointer, which that function's rules show.
#pragma once

#include "binary/unwind/walk.h"

// Goes on with a walk that ran out of copy. `fp` is the sampled frame pointer, and `chain` has the
// sampled pc and then the return addresses, as 64-bit words. Gives WALK_ROOT, or WALK_COPY_ENDED
// at a frame from which the live stack can be read. Where the chain's frames have unknown sizes,
// that is still the same one, and they are the walk's spare frames.
enum walk_end walk_on_by_chain(struct walker *walker, const struct code_space *space,
			       const struct stack_memory *memory, uint64_t fp, struct reader chain,
			       struct walk *walk);
