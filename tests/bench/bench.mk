# `make bench ROWS=cpu,redis ROUNDS=9 SECONDS=10`; see docs/performance.md.

.PHONY: bench
bench: all $(BUILD)/marker_cost
	@BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B -m bench.run $(if $(ROWS),--rows '$(ROWS)') \
		$(if $(ROUNDS),--rounds '$(ROUNDS)') $(if $(SECONDS),--seconds '$(SECONDS)')
