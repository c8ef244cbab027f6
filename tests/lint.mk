# `make -j lint` checks every file that git knows or would add; FILES='...' checks only those.

FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard))
LINT_C = $(filter %.c %.h %.cpp,$(FILES))
LINT_PYTHON = $(filter %.py,$(FILES))
# Shell is known by its first line.
LINT_SHELL = $(shell awk '/^(.!\/.*sh$$|. shellcheck shell=)/ { print FILENAME } { nextfile }' \
	$(FILES) /dev/null)
# Runs a linter, unless it has no file to check.
lint_with = $(if $(2),$(1) $(2))

TIDY_FLAGS = $(SOURCE_FLAGS) -Itests/workloads -isystem build/itt/include
tidy/%.bpf.c: TIDY_FLAGS = $(BPF_FLAGS)
tidy/%.cpp: TIDY_FLAGS = -std=gnu++17 -Iinclude -Itests/workloads -isystem build/itt/include

.PHONY: lint lint-format lint-python lint-shell lint-tidy
lint: lint-format lint-python lint-shell lint-tidy

lint-format:
	@$(call lint_with,clang-format --dry-run --Werror,$(LINT_C))

lint-python:
	@$(call lint_with,$(PYTHON) -m black --quiet --check --diff --line-length 100,$(LINT_PYTHON))
	@$(call lint_with,$(PYTHON) -m flake8,$(LINT_PYTHON))

lint-shell:
	@$(call lint_with,shellcheck --external-sources,$(LINT_SHELL))

# Its own make, so that other goals do not pay for listing the files.
lint-tidy:
	@$(call lint_with,$(MAKE) --no-print-directory -k,$(addprefix tidy/,$(filter-out %.h,$(LINT_C))))

# Compiling the product's file first brings in the generated headers that it needs.
.SECONDEXPANSION:
tidy/%: % $$(filter $(BUILD)/obj/$$(basename $$*).o,$(DAEMON_OBJECTS) $(CTL_OBJECTS))
	@output=$$(clang-tidy --quiet $< -- $(TIDY_FLAGS) 2>&1) || { echo "$$output"; exit 1; }
