$(BUILD)/generated/pprof.pb-c.c $(BUILD)/generated/pprof.pb-c.h &: ctl/export/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

# Generated code does not meet our warnings.
$(BUILD)/obj/generated/pprof.pb-c.o: $(BUILD)/generated/pprof.pb-c.c
	@mkdir -p $(@D)
	$(COMPILE) -w -c -o $@ $<

$(BUILD)/obj/ctl/export/pprof.o: $(BUILD)/generated/pprof.pb-c.h
CTL_OBJECTS += $(BUILD)/obj/generated/pprof.pb-c.o
