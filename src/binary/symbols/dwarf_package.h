// Reads units from .dwp packages, which hold the .dwo files of a program. Older versions of libdw
// cannot, and newer ones look in one place alone, so each unit is handed to it as a file of its
// own. So is a .dwo file that lies where libdw does not look.
#pragma once

#include "base/map.h"
#include "binary/symbols/die.h"
#include "binary/symbols/dwarf_file.h"
#include "binary/symbols/search.h"

struct dwarf_package;
struct packaged_unit;
typedef VEC(struct dwarf_package *) dwarf_package_list;

// Set the first two, and leave the rest zero.
struct dwarf_packages {
	struct file_search *search;
	const struct elf_file *program;	 // that has the skeletons, and is open in libdw
	dwarf_package_list open, single; // .dwp and .dwo files
	struct map single_by_id;
	VEC(struct packaged_unit *) units;
	unsigned failed_searches;
};

void dwarf_packages_deinit(struct dwarf_packages *packages);

// Gives the top entry of the skeleton's unit, and what reading its ranges takes. `built_as` is the
// path of its .dwo file. Returns false if no file has that very unit.
bool dwarf_packages_find(struct dwarf_packages *packages, Dwarf_Die *skeleton, const char *built_as,
			 Dwarf_Die *root, const struct range_lists **lists);
