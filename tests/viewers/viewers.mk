# The report in a browser, the exports in other people's viewers, and the linters of the web files.

VIEWER_TOOLS := build/viewers
VIEWER_PROGRAMS := $(VIEWER_TOOLS)/node_modules/.bin
VIEWER_SCRIPTS := $(wildcard $(REPORT_WEB)/*.js tests/viewers/*.js)
PRETTIER := $(VIEWER_PROGRAMS)/prettier --log-level warn --tab-width 4 --print-width 100 \
	$(REPORT_WEB) $(wildcard tests/viewers/*.js)

# Debian's npm is wanted only where Node.js came without one.
$(VIEWER_TOOLS)/installed: tests/viewers/package.json tests/viewers/package-lock.json
	@command -v npm >/dev/null || $(INSTALL_PACKAGES) npm
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error
	@touch $@

# Node.js looks for packages beside the script that imports them.
$(VIEWER_TOOLS)/%.js: tests/viewers/%.js $(VIEWER_TOOLS)/installed
	@cp $< $@

.PHONY: check-viewers lint-web format-web
check-viewers:
	@$(INSTALL_PACKAGES) build check viewers
	@$(MAKE_ON_ALL_CORES) all lint-web $(patsubst tests/viewers/%,$(VIEWER_TOOLS)/%,$(wildcard tests/viewers/*.js))
	@$(PYTEST) tests/viewers

lint-web: $(VIEWER_TOOLS)/eslint.config.js
	@$(PRETTIER) --check
	@$(VIEWER_PROGRAMS)/eslint --config $< $(VIEWER_SCRIPTS)
	@$(VIEWER_PROGRAMS)/tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2022 \
		--module es2022 $(REPORT_WEB)/main.js $(REPORT_WEB)/types.d.ts

format-web: $(VIEWER_TOOLS)/installed
	@$(PRETTIER) --write
