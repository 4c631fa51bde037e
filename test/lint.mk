# Formatting, warnings and static analysis for all C, Python and shell in the project.

PACKAGES_lint += $(BUILD_PACKAGES) libcmocka-dev python3-venv clang-format clang-tidy shellcheck
PACKAGES_format += python3-venv clang-format

C_FILES := $(sort $(shell find $(wildcard include src test contrib) -name '*.[ch]'))
C_SOURCES = $(filter %.c,$(C_FILES))
SHELL_SCRIPTS = $(shell grep -rlE '^.!.*\b(ba)?sh$$' scripts .ci) $(wildcard contrib/*/*.bash)

# Python that needs annotations: all but the tests themselves.
MYPY_SOURCES += test/support test/bench test/state/shared.py test/views/tpch.py

# The sources that include the server's headers, and flags that let any one file compile.
SERVER_SOURCES = $(filter src/plugin/% test/bench/floor/%,$(C_SOURCES))
LINT_CFLAGS += $(BASE_CFLAGS) -Isrc $(CODEC_CFLAGS) $(LIBPQ_CFLAGS) $(HTTP_CFLAGS) \
	$(if $(filter $<,$(SERVER_SOURCES)),$(SERVER_CFLAGS))
SERVER_CFLAGS = -std=gnu11 -Wno-unused-parameter -isystem $(shell $(PG_CONFIG) --includedir-server)

LINT_OBJECTS = $(patsubst %.c,$(BUILD)/lint/other/%.o,$(filter-out src/%,$(C_SOURCES)))
TIDY_STAMPS = $(C_SOURCES:%.c=$(BUILD)/lint/tidy/%.ok)

.PHONY: lint lint-format lint-warnings lint-tidy lint-python lint-shell format
lint: lint-format lint-python lint-shell lint-warnings lint-tidy

lint-format:
	@echo clang-format
	@clang-format --dry-run --Werror $(C_FILES)

# A build of its own, because objects that were compiled without -Werror would pass unseen.
lint-warnings: $(LINT_OBJECTS)
	@$(MAKE) --silent --no-print-directory all BUILD=$(BUILD)/lint/product WERROR=1 COPT=-Werror

$(LINT_OBJECTS): $(BUILD)/lint/other/%.o: %.c
	@mkdir -p $(@D)
	@$(CC) $(LINT_CFLAGS) $(CFLAGS) -Werror -MMD -MP -c $< -o $@

# clang-tidy is the slow part, so it uses every core even when make was not given -j.
lint-tidy:
	@echo clang-tidy
	@$(MAKE) --silent --no-print-directory --keep-going \
		$(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell getconf _NPROCESSORS_ONLN)) $(TIDY_STAMPS)

$(BUILD)/lint/tidy/src/sink/serve/routes.ok: $(BUILD)/generated/openapi.inc
$(TIDY_STAMPS): $(BUILD)/lint/tidy/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(LINT_CFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(LINT_CFLAGS) >$(@:.ok=.log) 2>&1 || { cat $(@:.ok=.log); false; }
	@touch $@

lint-python: venv
	$(VENV)/bin/ruff check --no-cache .
	$(VENV)/bin/ruff format --no-cache --diff --quiet .
	$(VENV)/bin/mypy --cache-dir $(BUILD)/lint/mypy $(MYPY_SOURCES)

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

format: venv
	clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check --no-cache --select I --fix --quiet .
	$(VENV)/bin/ruff format --no-cache .

-include $(LINT_OBJECTS:.o=.d) $(TIDY_STAMPS:.ok=.d)
