# The Python package. `make wheel` builds it, and the tests install that wheel into their venv.

PACKAGES_wheel += $(filter-out postgresql libpq-dev libsqlite3-dev libmicrohttpd-dev,$(BUILD_PACKAGES)) python3-dev python3-venv
PACKAGES_test += python3-dev
PACKAGES_test-integration += python3-dev git
PACKAGES_lint += python3-dev

LINT_CFLAGS += -isystem $(PYTHON_INCLUDE)
PYTHON_INCLUDE = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
MYPY_SOURCES += contrib/python/pg_changelog
lint-python: export MYPYPATH = contrib/python

WHEEL_BUILD = $(abspath $(BUILD))/python
WHEEL_INPUTS := $(shell find contrib/python/pg_changelog contrib/python/native include \
	src/common src/format src/lib src/sink/debezium -name '*.py' -o -name '*.pyi' -o -name '*.sql' -o -name '*.[ch]') \
	contrib/python/setup.py contrib/python/pyproject.toml

.PHONY: wheel python-package
wheel: $(WHEEL_BUILD)/built
python-package: $(VENV)/.package
test-python test-integration: python-package

# The configuration keeps setuptools out of the source folder. It would pack deleted modules too.
$(WHEEL_BUILD)/built: $(WHEEL_INPUTS) | $(VENV)/.complete
	@mkdir -p $(@D)
	@find $(@D) \( -name '*.py' -o -name '*.sql' -o -name '*.whl' \) -delete
	@printf '[build]\nbuild_base=%s\n[egg_info]\negg_base=%s\n' '$(@D)' '$(@D)' > $(@D)/setup.cfg
	DIST_EXTRA_CONFIG='$(@D)/setup.cfg' $(VENV)/bin/pip wheel --quiet --disable-pip-version-check \
		--no-build-isolation --no-deps --wheel-dir '$(@D)' ./contrib/python
	@touch $@

$(VENV)/.package: $(WHEEL_BUILD)/built $(VENV)/.complete
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --no-index --no-deps \
		--force-reinstall '$(WHEEL_BUILD)'/*.whl
	@touch $@

# A wheel cannot put man pages where man finds them. They are made from the commands on the PATH.
.PHONY: install-python-man uninstall-python-man
install-python-man:
	install -d '$(DESTDIR)$(DATADIR)/man/man1'
	for name in $(PYTHON_COMMANDS); do \
		page=$$(scripts/help-to-man $$name) && printf '%s\n' "$$page" > '$(DESTDIR)$(DATADIR)'/man/man1/$$name.1 || exit; \
	done

uninstall: uninstall-python-man
uninstall-python-man:
	rm -f $(PYTHON_COMMANDS:%='$(DESTDIR)$(DATADIR)/man/man1/%.1')
