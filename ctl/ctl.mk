CTL_OBJECTS := $(call objects_of,$(call sources_in,ctl))
CTL_LIBRARIES = $(call package_libraries,$(COMMON_PACKAGES) libdw libelf zlib libseccomp \
	libunwind-generic libprotobuf-c) -liberty -lm

include ctl/export/export.mk ctl/report/report.mk

$(BUILD)/spikectl: $(CTL_OBJECTS) $(COMMON_OBJECTS)
	$(LINK) -o $@ $^ $(CTL_LIBRARIES)
