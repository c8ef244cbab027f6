# The package on a stock Debian kernel under real systemd, in a virtual machine.

# Passed to pytest, for example `make check-vm GUESTS='-k reload'`.
GUESTS ?=

.PHONY: check-vm
check-vm:
	@$(INSTALL_PACKAGES) build check vm
	@$(MAKE_ON_ALL_CORES) all deb
	@$(PYTEST) tests/system $(GUESTS)
