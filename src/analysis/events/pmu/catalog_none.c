#include "analysis/events/pmu/catalog.h"

void catalog_encode(const char *name, struct planned_event *event)
{
	(void)name;
	(void)event;
}

void catalog_visit(catalog_visitor *visit, void *context)
{
	(void)visit;
	(void)context;
}

const char *catalog_absence(void)
{
	return "the remote agent knows only the basic events by name: give others as in "
	       "cpu/event=0xd1,umask=0x20/";
}
