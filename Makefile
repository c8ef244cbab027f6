# `make` builds into build/. The targets that test, measure and package are in the included files.

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
# For example `make BUILD=build/asan SANITIZE=address,undefined`.
SANITIZE ?=
# CI passes -Werror.
WERROR ?=

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean
all: $(BUILD)/spiked $(BUILD)/spikectl $(BUILD)/libspiked.so

clean:
	rm -rf $(BUILD)

COMMON_PACKAGES := glib-2.0 json-c libsystemd libzstd
package_flags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(1)))
package_libraries = $(shell $(PKG_CONFIG) --libs $(1))
sources_in = $(sort $(shell find $(1) -name '*.c' ! -name '*.bpf.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wundef -Wvla -Wwrite-strings $(WERROR)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DSPIKED_VERSION='"$(VERSION)"' \
	-DSPIKED_PREFIX='"$(PREFIX)"' -Iinclude -Idaemon -Ictl -isystem $(BUILD)/generated \
	$(call package_flags,$(COMMON_PACKAGES))
HARDENING := -fstack-protector-strong $(if $(SANITIZE),,-D_FORTIFY_SOURCE=2)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(HARDENING) $(SANITIZER_FLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(SANITIZER_FLAGS) $(CFLAGS) -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)

COMMON_OBJECTS := $(call objects_of,$(call sources_in,daemon/common))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MD -MP -c -o $@ $<

-include daemon/daemon.mk
-include daemon/collector/collector.mk
include ctl/ctl.mk
-include tests/tests.mk
-include units/install.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
