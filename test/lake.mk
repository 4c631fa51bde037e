# From nothing to a history table, an audit trail and a view of the past.

PACKAGES_demo-lake += $(BUILD_PACKAGES) python3-dev python3-venv

.PHONY: demo-lake
demo-lake:
	@echo "Building in $(BUILD)"
	@$(MAKE) --silent --no-print-directory all python-package
	@PATH='$(abspath $(VENV))/bin':"$$PATH" scripts/scratch-server run scripts/demo-lake
