#include "collect/import/provenance.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

// perf's clock is the scheduler's, which starts near the raw monotonic one and drifts from it.
#define CLOCK_SLACK_NS (500 * NS_PER_MS)
enum { DRIFT_DIVISOR = 10000 };
// Times from outside are cut to this, a century and a half, so that sums cannot overflow.
#define LATEST_NS (INT64_MAX / 2)

static int64_t ns_of(struct timespec time)
{
	return CLAMP(time.tv_sec, 0, LATEST_NS / NS_PER_SECOND) * NS_PER_SECOND + time.tv_nsec;
}

void provenance_init(struct provenance *provenance, const struct recorded_facts *facts, int fd)
{
	*provenance = (struct provenance){facts, .written_ns = INT64_MAX};
	uname(&provenance->here);
	struct stat status;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		provenance->written_ns = ns_of(status.st_mtim);
}

static bool is_equal(const char *recorded, const char *here)
{
	return recorded && strcmp(recorded, here) == 0;
}

static int64_t slack_ns(void)
{
	return CLOCK_SLACK_NS + monotonic_ns() / DRIFT_DIVISOR;
}

// For a recording of an earlier boot this is too late, unless it gives the time of day itself.
static int64_t wall_time_ns(const struct provenance *provenance)
{
	const struct recorded_facts *facts = provenance->facts;
	uint64_t offset_ns = facts->wall_ns ? facts->wall_ns - facts->clock_ns
					    : (uint64_t)(clock_read_ns(CLOCK_REALTIME) -
							 clock_read_ns(CLOCK_MONOTONIC_RAW));
	return (int64_t)MIN(provenance->now_ns + offset_ns, (uint64_t)LATEST_NS);
}

bool provenance_is_this_boot(const struct provenance *provenance)
{
	int64_t today_ns = clock_read_ns(CLOCK_REALTIME), recorded_ns = wall_time_ns(provenance);
	int64_t booted_ns = today_ns - clock_read_ns(CLOCK_BOOTTIME);
	return is_equal(provenance->facts->texts[FEATURE_HOST], provenance->here.nodename) &&
	       is_equal(provenance->facts->texts[FEATURE_RELEASE], provenance->here.release) &&
	       MIN(provenance->written_ns, recorded_ns) >= booted_ns &&
	       recorded_ns <= today_ns + slack_ns();
}

bool provenance_is_past(const struct provenance *provenance, struct timespec time)
{
	return ns_of(time) <= provenance->written_ns &&
	       (!provenance->now_ns || ns_of(time) <= wall_time_ns(provenance) + slack_ns());
}

// File systems give a freed inode's number to the next new file, but with another generation.
static bool has_other_generation(int fd, uint64_t recorded)
{
	unsigned long generation = 0;
	return recorded && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	       (uint32_t)generation != (uint32_t)recorded;
}

bool provenance_is_same_file(const struct provenance *provenance, int fd,
			     const struct inode_identity *mapped)
{
	struct stat status;
	if (!mapped->inode || fstat(fd, &status) || status.st_ino != mapped->inode)
		return false;
	// Stacked file systems report other devices than they map, so the host's name comes first.
	const char *host = provenance->facts->texts[FEATURE_HOST];
	bool is_here =
		host ? is_equal(host, provenance->here.nodename) : status.st_dev == mapped->device;
	// The time of change cannot be set back, but it also moves when perf links a file into its
	// cache.
	struct timespec changed = status.st_nlink > 1 ? status.st_mtim : status.st_ctim;
	return is_here && !has_other_generation(fd, mapped->generation) &&
	       provenance_is_past(provenance, changed);
}

bool provenance_was_replaced(const struct provenance *provenance, const char *path,
			     const struct inode_identity *mapped)
{
	if (!mapped->inode || provenance->written_ns == INT64_MAX ||
	    !provenance_is_this_boot(provenance))
		return false;
	scoped_fd int fd = open_regular(path);
	struct stat status;
	return fd >= 0 && fstat(fd, &status) == 0 &&
	       ns_of(status.st_mtim) >= wall_time_ns(provenance) - slack_ns() &&
	       ns_of(status.st_mtim) <= provenance->written_ns &&
	       !provenance_is_same_file(provenance, fd, mapped);
}
