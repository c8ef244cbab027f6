.PHONY: soak
soak: all
	@BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B -m soak.run --duration '$(or $(DURATION),30min)'
