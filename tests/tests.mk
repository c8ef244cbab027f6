# Building and running the tests; see docs/testing.md.

# Debian's, which sees Debian's pytest.
PYTHON ?= /usr/bin/python3
# Passed to pytest, for example `make test TESTS='tests/scenario -k hang'`.
TESTS ?= tests/unit tests/scenario
# How many tests run at once. Most of them wait far more than they compute.
WORKERS ?= 3

UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/tests/%)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_ARCHIVES := $(addprefix $(BUILD)/tests/,helpers.a ctl.a daemon.a collector.a common.a)

$(BUILD)/tests/helpers.a: $(call objects_of,$(UNIT_HELPERS))
$(BUILD)/tests/ctl.a: $(filter-out %/main.o,$(CTL_OBJECTS))
$(BUILD)/tests/daemon.a: $(filter-out %/main.o,$(DAEMON_OBJECTS))
$(BUILD)/tests/collector.a: $(COLLECTOR_UNIT_OBJECTS)
$(BUILD)/tests/common.a: $(COMMON_OBJECTS)
$(UNIT_ARCHIVES):
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $^

# A test's own flags stand in its source, on a line such as /* link: -Wl,--wrap=write */.
link_flags_in = $(shell sed -n 's|^/\* link: \(.*\) \*/$$|\1|p' $(1))

$(UNIT_PROGRAMS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_ARCHIVES)
	$(LINK) -o $@ $< $(call link_flags_in,tests/unit/$*.c) \
		-Wl,--start-group $(UNIT_ARCHIVES) -Wl,--end-group \
		$(DAEMON_LIBRARIES) $(CTL_LIBRARIES) -lcmocka

PYTEST = BUILD=$(BUILD) SANITIZE=$(SANITIZE) $(PYTHON) -B -m pytest

.PHONY: test-programs test
test-programs: all $(UNIT_PROGRAMS)

test: test-programs
	@$(PYTEST) --numprocesses $(WORKERS) $(TESTS)

# Intel's static part is in no Debian package. Where it cannot be had, the tests that link it skip.
fetch_itt = micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge --no-deps \
	$(1) || { rm -rf $@; echo "Cannot get $(1) with micromamba; its tests will skip."; }

build/itt:
	@$(call fetch_itt,ittapi-static)

build/itt-old: | build/itt
	@$(call fetch_itt,ittapi=3.23.0)

INSTALL_PACKAGES := tests/setup/install-packages
# A make of its own, because this one asked pkg-config before the packages were there.
MAKE_ON_ALL_CORES = $(MAKE) --no-print-directory --silent --jobs=$(shell nproc)

.PHONY: check demo
check: build/itt build/itt-old
	@$(INSTALL_PACKAGES) build check || echo "Going on; tests that lack a package will skip."
	@$(MAKE_ON_ALL_CORES) test

demo:
	@$(INSTALL_PACKAGES) build
	@$(MAKE_ON_ALL_CORES) all $(BUILD)/demo
	$(BUILD)/spikectl run --threshold 100ms --store $(BUILD)/demo-store -- $(BUILD)/demo

$(BUILD)/demo: tests/workloads/demo.c tests/workloads/workload.h $(BUILD)/libspiked.so
	$(CC) -O2 -g -D_GNU_SOURCE -pthread -Iinclude -o $@ $< -L$(BUILD) -Wl,-rpath,'$$ORIGIN' -lspiked

-include $(wildcard tests/*/*.mk)
include tests/lint.mk
