# The page is web/page.html with the style sheet and the scripts pasted in. The modules share one
# scope there, so their top-level names must differ, and main.js, which starts them, comes last.

REPORT_WEB := ctl/report/web
REPORT_SCRIPTS := $(filter-out %/main.js,$(sort $(wildcard $(REPORT_WEB)/*.js))) $(REPORT_WEB)/main.js

$(BUILD)/generated/report.js: $(REPORT_SCRIPTS)
	@mkdir -p $(@D)
	sed -e '/^import /{:more' -e '/;$$/!{N;b more' -e '};d;}' -e 's/^export //' $^ > $@

$(BUILD)/generated/report.html: $(REPORT_WEB)/page.html $(REPORT_WEB)/page.css \
		$(BUILD)/generated/report.js
	sed -e '/@STYLE@/{r $(word 2,$^)' -e 'd;}' -e '/@SCRIPT@/{r $(word 3,$^)' -e 'd;}' $< > $@

$(BUILD)/generated/report.html.inc: $(BUILD)/generated/report.html
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

$(BUILD)/obj/ctl/report/page.o: $(BUILD)/generated/report.html.inc
