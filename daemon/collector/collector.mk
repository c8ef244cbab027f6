# libspiked.so runs inside other people's programs, so it needs only libc and is never sanitized.
# It is never unloaded either: ITT static parts and thread destructors keep pointers into it.

COLLECTOR_SOURCES := $(call sources_in,daemon/collector)
COLLECTOR_OBJECTS := $(patsubst %.c,$(BUILD)/obj/pic/%.o,$(COLLECTOR_SOURCES))

# The plain stack protector guards the text buffers, and spares each clock read a check.
$(COLLECTOR_OBJECTS): $(BUILD)/obj/pic/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) \
		-fstack-protector -fPIC -fno-plt -fvisibility=hidden -MD -MP -c -o $@ $<

$(BUILD)/libspiked.so: $(COLLECTOR_OBJECTS)
	$(CC) $(CFLAGS) -shared -Wl,-soname,libspiked.so,-z,nodelete,-z,defs,-z,relro,-z,now \
		-Wl,-Bsymbolic $(LDFLAGS) -o $@ $^
