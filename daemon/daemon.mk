DAEMON_SOURCES := $(filter-out daemon/common/% daemon/collector/%,$(call sources_in,daemon))
DAEMON_OBJECTS := $(call objects_of,$(DAEMON_SOURCES))
DAEMON_LIBRARIES = $(call package_libraries,$(COMMON_PACKAGES) libbpf inih libmicrohttpd) -pthread
# Sanitizers bring their own allocator.
DAEMON_ALLOCATOR = $(if $(SANITIZE),,-Wl,--push-state,--no-as-needed -ljemalloc -Wl,--pop-state)

$(BUILD)/spiked: $(DAEMON_OBJECTS) $(COMMON_OBJECTS)
	$(LINK) -o $@ $^ $(DAEMON_ALLOCATOR) $(DAEMON_LIBRARIES)
