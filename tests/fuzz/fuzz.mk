# libFuzzer targets, under ASan and UBSan; see docs/performance.md.

FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_BUILD := build/fuzz
FUZZ_PROGRAMS = $(FUZZERS:%=$(FUZZ_BUILD)/fuzz_%)
RUN_FUZZERS = BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B -m fuzz.run $(FUZZ_PROGRAMS)

.PHONY: fuzz fuzz-smoke fuzz-programs
fuzz: all fuzz-programs
	@$(RUN_FUZZERS) --duration '$(or $(DURATION),10min)'

fuzz-smoke: all fuzz-programs
	@$(RUN_FUZZERS) --duration 8s --jobs $(shell nproc)

fuzz-programs:
	@$(MAKE_ON_ALL_CORES) BUILD=$(FUZZ_BUILD) CC=$(CLANG) WARNINGS=-w \
		SANITIZE=address,undefined,fuzzer-no-link CFLAGS='-O1 -gline-tables-only' $(FUZZ_PROGRAMS)

# Only the code that reads and explains is built, which keeps the build short.
FUZZED_SOURCES := $(call sources_in,daemon/common daemon/config ctl/snapshot ctl/explain ctl/render) \
	daemon/process/marker_reader.c ctl/symbols/perf_map.c ctl/unwind/captured.c

$(BUILD)/fuzzed.a: $(call objects_of,$(FUZZED_SOURCES))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/fuzzed.a
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(DAEMON_LIBRARIES) $(CTL_LIBRARIES)
