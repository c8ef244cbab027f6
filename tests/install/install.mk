# Builds a clone of the last commit, so it is not part of `make check`.

.PHONY: check-install
check-install:
	@$(PYTEST) tests/install
