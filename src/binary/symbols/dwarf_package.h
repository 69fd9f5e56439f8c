// Reads units from .dwp packages, which hold the .dwo files of a program. Older versions of libdw
// cannot, and newer ones look in one place alone, so each unit is handed to it as a file of its
// own.
#pragma once

#include "binary/symbols/die.h"
#include "binary/symbols/dwarf_file.h"
#include "binary/symbols/search.h"

struct dwarf_package;
struct packaged_unit;

// Set the first two, and leave the rest zero.
struct dwarf_packages {
	struct file_search *search;
	const struct elf_file *program; // that has the skeletons, and is open in libdw
	VEC(struct dwarf_package *) open;
	VEC(struct packaged_unit *) units;
	unsigned failed_searches;
};

void dwarf_packages_deinit(struct dwarf_packages *packages);

// Gives the top entry of the skeleton's unit, and what reading its ranges takes. Returns false if
// no package has that very unit.
bool dwarf_packages_find(struct dwarf_packages *packages, Dwarf_Die *skeleton, Dwarf_Die *root,
			 const struct range_lists **lists);
