CTL_OBJECTS := $(call objects_of,$(call sources_in,ctl))
# These two verbs need ctl/render/conclude.c to link.
ifeq ($(wildcard ctl/render/conclude.c),)
CTL_OBJECTS := $(filter-out %/verbs/finalize.o %/verbs/pack.o,$(CTL_OBJECTS))
endif
CTL_LIBRARIES = $(call package_libraries,$(COMMON_PACKAGES) libdw libelf zlib libseccomp \
	libunwind-generic) -liberty -lm

$(BUILD)/spikectl: $(CTL_OBJECTS) $(COMMON_OBJECTS)
	$(LINK) -o $@ $^ $(CTL_LIBRARIES)
