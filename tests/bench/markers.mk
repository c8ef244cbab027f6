.PHONY: bench-markers
bench-markers: $(BUILD)/marker_cost
	INTEL_LIBITTNOTIFY64=$(abspath $(BUILD)/libspiked.so) $<

MARKER_COST_ITT = $(if $(wildcard build/itt/lib/libittnotify.a),-DWORKLOAD_ITT \
	-isystem build/itt/include build/itt/lib/libittnotify.a)

$(BUILD)/marker_cost: tests/bench/marker_cost.c $(BUILD)/libspiked.so
	$(CC) -O2 -Iinclude -Itests/workloads -o $@ $< $(MARKER_COST_ITT) \
		-L$(BUILD) -Wl,-rpath,'$$ORIGIN' -lspiked
