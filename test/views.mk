# Stream tables: their demo, and the programs that have TPC-H's data and queries.

PACKAGES_demo-views += $(BUILD_PACKAGES) python3-dev python3-venv

.PHONY: demo-views tpch-tools
demo-views:
	@echo "Building in $(BUILD)"
	@$(MAKE) --silent --no-print-directory all python-package
	@PATH='$(abspath $(VENV))/bin':"$$PATH" scripts/scratch-server run scripts/demo-views

tpch-tools: $(BUILD)/tpch/.complete
test-long bench: tpch-tools

# The extension loads only in an older DuckDB than the lake's, so it has an environment of its own.
$(BUILD)/tpch/.complete: test/views/requirements-tpch.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
