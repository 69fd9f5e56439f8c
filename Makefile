# make                    build build/kelvin
# make demo               profile the sample ray tracer and print its hotspots
# make test [SLOW=1]      run the tests, with SLOW=1 also the slow ones
# make test BUSY=1        run them beside a busy loop on every CPU
# make test-vm            run the tests of aarch64, on an emulated machine
# make agents             install the cross compiler, and build the agent for aarch64 too
# make install [PREFIX=…] install under /usr/local or PREFIX; DESTDIR is honoured, and
#                         VTUNE_LINKS=1 adds the names vtune and amplxe-cl
# make uninstall          remove all that, given the same PREFIX
# make package            build the Debian packages, in build/packages
# make portable           build the archive for any Linux with glibc 2.28, in build/packages
# make check-portable     as root, try that archive in a root of only glibc 2.28 and a shell
# make check-install      as root, try the package, the archive, a clone and the README in new roots
# make bench [BENCH=…]    measure Kelvin beside perf; BENCH=--help lists the benchmarks
# make fuzz [FUZZ=…]      fuzz each parser, or those named, for FUZZ_SECONDS (600) each
# make lint [FILES=…]     run the linters
# Each first installs the packages that it needs and the machine lacks, with apt or dnf.

BUILD = build
FUZZ_SECONDS = 600
PREFIX = /usr/local
prefix = $$(realpath -ms -- "$(subst ~/,$(HOME)/,$(PREFIX))")
# Debian's own, which sees Debian's Python packages.
PYTHON = /usr/bin/python3

.PHONY: all demo test test-vm install bench fuzz lint clean
.NOTPARALLEL:

all:
	@scripts/need build
	@test -f $(BUILD)/build.ninja || { \
		scripts/need filter || echo "Going on without the BPF filter." >&2; meson setup $(BUILD); }
	@ninja -C $(BUILD) all agents

demo: all
	@rm -rf $(BUILD)/demo
	$(BUILD)/kelvin -collect hotspots -no-summary -r $(BUILD)/demo -- $(BUILD)/samples/raytracer $(BUILD)/demo.ppm
	$(BUILD)/kelvin -report hotspots -r $(BUILD)/demo -limit 10
	$(BUILD)/kelvin -report hotspots -r $(BUILD)/demo -limit 5 -loop-mode loop-only

test: need-test $(if $(SLOW),need-slow need-vm agents viewer/node_modules) with-filter with-cmocka
	@$(if $(BUSY),scripts/beside-busy-loops) $(PYTHON) scripts/run_tests.py $(BUILD) $(if $(SLOW),,-m 'not slow')

test-vm: need-test need-vm agents
	@KELVIN=$(abspath $(BUILD))/kelvin $(PYTHON) -m pytest -m vm

# A build that was set up before the cross compiler was installed has no agent for aarch64.
.PHONY: agents
agents: need-arm all
	@grep -q agent/aarch64/kelvin-agent $(BUILD)/build.ninja || meson setup --reconfigure $(BUILD)
	@ninja -C $(BUILD) agents

install: all
	@meson configure $(BUILD) --prefix "$(prefix)"
	@meson install -C $(BUILD)
	@$(if $(filter-out 0,$(VTUNE_LINKS)),scripts/vtune-links add "$(DESTDIR)$(prefix)")

.PHONY: uninstall package portable check-portable check-install
uninstall:
	@scripts/vtune-links remove "$(DESTDIR)$(prefix)"
	cd "$(DESTDIR)$(prefix)" && rm -rf bin/kelvin lib/kelvin include/kelvin.h share/doc/kelvin \
		share/man/man1/kelvin.1 share/bash-completion/completions/kelvin \
		share/zsh/site-functions/_kelvin

package: need-package with-filter agents
	@rm -f $(BUILD)/packages/*.deb
	@scripts/package $(BUILD) $(BUILD)/packages

KIT = $(BUILD)/portable
portable: need-build need-filter need-arm need-portable
	@rm -f $(ARCHIVE)
	@scripts/portable-kit $(KIT)
	@scripts/portable $(KIT) $(BUILD)/packages

ARCHIVE = $(BUILD)/packages/kelvin-*.tar.xz
check-portable: portable
	@KIT=$(KIT) scripts/check-install --on glibc-2.28 $(ARCHIVE)

DEB = $(BUILD)/packages/kelvin_*.deb
CHECKS = --on glibc-2.28 $(ARCHIVE) --on sid $(ARCHIVE) source --on trixie source \
	--on bookworm $(DEB) source readme
check-install: need-check-install $(if $(filter %.deb,$(CHECKS)),package) \
		$(if $(filter %.tar.xz,$(CHECKS)),portable)
	@KIT=$(KIT) scripts/check-install $(CHECKS)

bench: need-bench with-filter
	@$(PYTHON) -m bench --build $(BUILD) $(BENCH)

fuzz: need-build need-fuzz
	@scripts/fuzz $(FUZZ_SECONDS) $(FUZZ)

lint: need-lint viewer/node_modules all with-cmocka
	@BUILD=$(BUILD) scripts/lint $(FILES)

clean:
	rm -rf $(BUILD)

# For the viewer's linters and browser tests. Building needs none of it.
viewer/node_modules: viewer/package-lock.json
	@npm ci --silent --no-audit --no-fund --prefix viewer
	@touch $@

need-%:
	@scripts/need $*

# A build that was set up before cmocka was installed has no unit tests.
.PHONY: with-cmocka
with-cmocka:
	@grep -q tests/unit/ $(BUILD)/compile_commands.json || meson setup --reconfigure $(BUILD)

# Likewise for the tools of the BPF filter, which `all` can do without.
.PHONY: with-filter
with-filter: need-filter all
	@grep -q hooks.skel.h $(BUILD)/build.ninja || \
		{ meson setup --reconfigure $(BUILD) && ninja -C $(BUILD) all agents; }
