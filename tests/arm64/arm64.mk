# The product cross-built for arm64, on Debian's stock arm64 kernel in a virtual machine.

.PHONY: check-arm64
check-arm64: override BUILD := $(BUILD)/arm64
check-arm64:
	@$(INSTALL_PACKAGES) build check arm64
	@$(PYTEST) tests/arm64 $(GUESTS)
