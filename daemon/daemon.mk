DAEMON_SOURCES := $(filter-out daemon/common/% daemon/collector/%,$(call sources_in,daemon))
DAEMON_OBJECTS := $(call objects_of,$(DAEMON_SOURCES))
DAEMON_LIBRARIES = $(call package_libraries,$(COMMON_PACKAGES) libbpf inih libmicrohttpd) -pthread
# Sanitizers bring their own allocator.
DAEMON_ALLOCATOR = $(if $(SANITIZE),,-Wl,--push-state,--no-as-needed -ljemalloc -Wl,--pop-state)

$(BUILD)/spiked: $(DAEMON_OBJECTS) $(COMMON_OBJECTS)
	$(LINK) -o $@ $^ $(DAEMON_ALLOCATOR) $(DAEMON_LIBRARIES)

BPF_ARCH := $(if $(filter aarch64,$(ARCH)),arm64,x86)
SYSTEM_HEADERS := $(shell $(CC) -print-sysroot 2>/dev/null)/usr/include
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -ffreestanding -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude \
	-Idaemon -idirafter $(SYSTEM_HEADERS) \
	-idirafter $(SYSTEM_HEADERS)/$(shell $(CC) -print-multiarch)
SKELETON := $(BUILD)/generated/programs.skel.h

$(BUILD)/obj/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -Wall -Wextra -Wshadow $(WERROR) -O2 -g -fdebug-prefix-map=$(CURDIR)=. \
		-MD -MP -c -o $@ $<

# Linking it drops the DWARF and keeps the BTF.
$(SKELETON): $(BUILD)/obj/daemon/capture/bpf/programs.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(@:.skel.h=.o) $<
	$(BPFTOOL) gen skeleton $(@:.skel.h=.o) name programs > $@

$(call objects_of,$(call sources_in,daemon/capture/bpf)): | $(SKELETON)
