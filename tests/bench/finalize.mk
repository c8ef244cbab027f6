.PHONY: bench-finalize
bench-finalize: all
	BUILD=$(BUILD) $(PYTHON) -B tests/bench/finalize.py
