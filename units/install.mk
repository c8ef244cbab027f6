# `make install`, `make uninstall` and `make deb`.

DESTDIR ?=
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),/etc,$(PREFIX)/etc)
SCDOC ?= scdoc
DEB_MAINTAINER ?= The spiked project
DEB_ARCH = $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(ARCH)))
DEB = $(BUILD)/spiked_$(VERSION)_$(DEB_ARCH).deb

MANUALS := $(patsubst docs/%.scd,$(BUILD)/%,$(wildcard docs/man/*.scd))
CONFIG_FLAG = $(if $(filter /etc,$(SYSCONFDIR)),, --config $(SYSCONFDIR)/spiked/spiked.conf)
FILL_IN = sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@BINDIR@|$(PREFIX)/bin|' \
	-e 's|@CONFIG_FLAG@|$(CONFIG_FLAG)|' -e 's|@VERSION@|$(VERSION)|' \
	-e 's|@DEB_ARCH@|$(DEB_ARCH)|' -e 's|@DEB_MAINTAINER@|$(DEB_MAINTAINER)|'

# Each entry is SOURCE:DESTINATION, below PREFIX.
in_folder = $(foreach file,$(2),$(file):$(1)/$(notdir $(file)))
INSTALLED_PROGRAMS = $(call in_folder,bin,$(BUILD)/spiked $(BUILD)/spikectl)
INSTALLED_TEMPLATES = units/spiked.service.in:lib/systemd/system/spiked.service \
	units/spiked.pc.in:lib/pkgconfig/spiked.pc
INSTALLED_DATA = $(BUILD)/libspiked.so:lib/libspiked.so include/spiked.h:include/spiked.h \
	units/spiked.socket:lib/systemd/system/spiked.socket \
	units/spiked.sysusers:lib/sysusers.d/spiked.conf \
	units/spiked.tmpfiles:lib/tmpfiles.d/spiked.conf \
	units/completion.bash:share/bash-completion/completions/spiked \
	units/completion.bash:share/bash-completion/completions/spikectl \
	conf/alerts.yml:share/spiked/alerts.yml \
	$(call in_folder,share/spiked/presets,$(wildcard conf/presets/*.conf)) \
	$(call in_folder,share/doc/spiked,$(wildcard README.md docs/*.md)) \
	$(foreach page,$(MANUALS),$(call in_folder,share/man/man$(subst .,,$(suffix $(page))),$(page)))
INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/spiked/spiked.conf

# Runs the command $(2) with $$from and $$to set to each entry of $(1).
for_each_entry = set -e; for entry in $(1); do \
	from=$${entry%%:*} to="$(DESTDIR)$(PREFIX)/$${entry\#*:}"; $(2); done

.PHONY: man install uninstall deb
man: $(MANUALS)

$(BUILD)/man/%: docs/man/%.scd
	@mkdir -p $(@D)
	$(SCDOC) < $< > $@

install: all man
	@$(call for_each_entry,$(INSTALLED_PROGRAMS),install -D -m 755 $$from "$$to")
	@$(call for_each_entry,$(INSTALLED_DATA) $(INSTALLED_TEMPLATES),install -D -m 644 $$from "$$to")
	@$(call for_each_entry,$(INSTALLED_TEMPLATES),$(FILL_IN) $$from > "$$to")
	@install -d "$(INSTALLED_CONFIG).d"
	@test -e "$(INSTALLED_CONFIG)" || install -m 644 conf/spiked.conf "$(INSTALLED_CONFIG)"
	@$(if $(DESTDIR)$(filter-out /etc,$(SYSCONFDIR)),,ldconfig)
	@echo "Installed under $(DESTDIR)$(PREFIX)."

# Snapshots stay, and so does a configuration that was changed.
uninstall:
	@$(call for_each_entry,$(INSTALLED_PROGRAMS) $(INSTALLED_DATA) $(INSTALLED_TEMPLATES),rm -f "$$to")
	@! cmp -s conf/spiked.conf "$(INSTALLED_CONFIG)" || rm "$(INSTALLED_CONFIG)"
	@for folder in "$(INSTALLED_CONFIG).d" "$(DESTDIR)$(SYSCONFDIR)/spiked" \
		"$(DESTDIR)$(PREFIX)"/share/spiked/presets "$(DESTDIR)$(PREFIX)"/share/spiked \
		"$(DESTDIR)$(PREFIX)"/share/doc/spiked; do rmdir "$$folder" 2>/dev/null || true; done

DEB_ROOT = $(BUILD)/deb/debian/spiked
DEB_BINARIES = $(addprefix $(abspath $(DEB_ROOT))/usr/,bin/spiked bin/spikectl lib/libspiked.so)

deb: all man
	rm -rf $(BUILD)/deb
	umask 022 && $(MAKE) install PREFIX=/usr SYSCONFDIR=/etc DESTDIR=$(abspath $(DEB_ROOT))
	strip --strip-debug $(DEB_BINARIES)
	gzip -9n $(DEB_ROOT)/usr/share/man/*/*
	install -d -m 755 $(DEB_ROOT)/DEBIAN
	install -m 755 $(addprefix units/debian/,postinst prerm postrm) $(DEB_ROOT)/DEBIAN
	echo /etc/spiked/spiked.conf > $(DEB_ROOT)/DEBIAN/conffiles
	echo activate-noawait ldconfig > $(DEB_ROOT)/DEBIAN/triggers
	$(FILL_IN) units/debian/control.in > $(DEB_ROOT)/DEBIAN/control
	echo 'Source: spiked' > $(BUILD)/deb/debian/control
	cd $(BUILD)/deb && dpkg-shlibdeps $(DEB_BINARIES)
	sed -n 's/^shlibs:Depends=/Depends: /p' $(BUILD)/deb/debian/substvars >> $(DEB_ROOT)/DEBIAN/control
	dpkg-deb --root-owner-group -Zgzip --build $(DEB_ROOT) $(DEB)
