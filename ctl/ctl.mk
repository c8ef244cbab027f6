CTL_OBJECTS := $(call objects_of,$(call sources_in,ctl))
CTL_LIBRARIES = $(call package_libraries,$(COMMON_PACKAGES) libdw libelf zlib libseccomp \
	libunwind-generic) -liberty -lm

$(BUILD)/spikectl: $(CTL_OBJECTS) $(COMMON_OBJECTS)
	$(LINK) -o $@ $^ $(CTL_LIBRARIES)
