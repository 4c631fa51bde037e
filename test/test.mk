# The demo and the tests. docs/contributing.md says how to run and extend them.

VERSIONS ?= 14 15 16 17 18
WORKERS ?= 3
PYTEST = $(VENV)/bin/pytest -q -n $(WORKERS) -o cache_dir=$(abspath $(BUILD))/pytest $(PYTEST_FLAGS)

PACKAGES_demo += $(BUILD_PACKAGES)
PACKAGES_test += $(BUILD_PACKAGES) curl g++ openssl libcmocka-dev python3-venv
PACKAGES_test-integration += $(BUILD_PACKAGES) python3-venv
PACKAGES_test-valgrind += $(BUILD_PACKAGES) python3-dev python3-venv valgrind
PACKAGES_test-versions += $(filter-out postgresql,$(BUILD_PACKAGES)) python3-dev python3-venv

.PHONY: demo test test-unit test-regress test-python test-plugin test-versions test-valgrind \
	test-long test-integration
demo:
	@echo "Building in $(BUILD)"
	@$(MAKE) --silent --no-print-directory all
	@scripts/scratch-server run scripts/demo

test: test-unit test-regress test-python

test-regress: plugin
	scripts/regress $(PLUGIN_BUILD)/regress $(REGRESS)

# These need nothing more than the others, but would take `make test` past ten minutes.
LONG_TESTS = test/pgoutput test/whole_rows test/views \
	$(patsubst %,test/apply/test_%.py,cases migrations names) \
	test/serve/test_clients.py test/serve/test_exclusions.py test/log/test_blocks.py \
	$(patsubst %,test/lake/test_%.py,random layout iceberg large_values neighbours) \
	test/lake/test_delivery.py test/repair/test_stories.py test/repair/test_new_source.py \
	$(patsubst %,test/capture/test_%.py,faults durability busy_tables)

test-python: all venv
	$(PYTEST) $(addprefix --ignore=,test/integration $(LONG_TESTS))

PACKAGES_test-long += $(PACKAGES_test)
test-long: all python-package
	$(PYTEST) $(LONG_TESTS)

test-integration: all venv
	$(PYTEST) test/integration --ignore=$(CLOUD_TESTS)

# These two would take .ci/run past its time. Building the emulators alone takes minutes.
CLOUD_TESTS = test/integration/lake/test_clouds.py
PACKAGES_test-clouds += $(PACKAGES_test)
PACKAGES_test-iceberg += $(PACKAGES_test)
.PHONY: test-clouds test-iceberg
test-clouds: all python-package
	$(PYTEST) --dist=loadfile $(CLOUD_TESTS)

test-iceberg: all python-package
	LAKE_FORMAT=iceberg $(PYTEST) test/repair/test_stories.py \
		$(patsubst %,test/lake/test_%.py,history evolution lists shared_cases query_as_of query_audit)

# The tests whose outcome depends on the server's version.
VERSION_TESTS = $(addprefix test/pgoutput/test_routes.py::,test_random_values 'test_case[generated-columns]') \
	test/pgoutput/test_operations.py::test_from_a_standby \
	test/capture/test_backlog.py::test_short_transactions_need_no_advance \
	'test/apply/test_schema.py::test_a_shop[pgoutput-dumped-all]' \
	'test/apply/test_schema.py::test_a_shop[plugin-empty-all]' \
	test/views/test_queries.py::test_everyday_queries test/views/test_queries.py::test_refusals_name_the_construct \
	$(addprefix test/views/test_ddl.py::,test_partitions_come_and_go test_a_table_that_is_swapped_for_another)
test-plugin: test-regress lib cli python-package
	$(PYTEST) test/plugin $(VERSION_TESTS)

# SKIP_TESTED_VERSION=1 leaves out the server's own major version, which `make test` covers.
TESTED_VERSION = $(if $(SKIP_TESTED_VERSION),$(PG_MAJOR))
test-versions: lib cli python-package
	+scripts/test-versions $(filter-out $(TESTED_VERSION),$(VERSIONS))

# Under Valgrind a server cannot keep short timeouts, and its memory is not its own.
test-valgrind: all venv
	+scripts/test-valgrind $(MAKE) --no-print-directory test-plugin \
		PYTEST_FLAGS="-k 'not (wal_sender_timeout or test_cancels or few_packets)' $(PYTEST_FLAGS)"

# Each test/unit/test_*.c is a program, linked with the folder's other files and the library's.
SANITIZE = -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_MAINS = $(wildcard test/unit/test_*.c)
UNIT_SHARED = $(filter-out $(UNIT_MAINS),$(wildcard test/unit/*.c)) $(LIB_SOURCES)
UNIT_OBJECTS = $(patsubst %.c,$(BUILD)/sanitized/%.o,$(UNIT_MAINS) $(UNIT_SHARED))
UNIT_PROGRAMS = $(UNIT_MAINS:%.c=$(BUILD)/sanitized/%)
UNIT_RUNS = $(UNIT_MAINS:test/unit/test_%.c=test-unit-%)

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LIB_CFLAGS) $(shell $(PKG_CONFIG) --cflags cmocka libpq) $(SANITIZE) \
		-MMD -MP -c $< -o $@

$(UNIT_PROGRAMS): %: %.o $(UNIT_SHARED:%.c=$(BUILD)/sanitized/%.o)
	$(CC) $(SANITIZE) $(LDFLAGS) $^ $(CODEC_LIBS) $(SQLITE_LIBS) $(shell $(PKG_CONFIG) --libs cmocka) \
		-lm -o $@

# These test a room above the library.
PROGRAM_SOURCES = $(wildcard src/common/program/*.c)
$(BUILD)/sanitized/test/unit/test_row_store: \
	$(patsubst %.c,$(BUILD)/sanitized/%.o,src/state/row_store.c $(PROGRAM_SOURCES))
$(BUILD)/sanitized/test/unit/test_blocks: $(patsubst %.c,$(BUILD)/sanitized/%.o, \
	src/capture/whole/blocks.c src/capture/whole/recent.c src/state/row_store.c $(PROGRAM_SOURCES))
$(BUILD)/sanitized/test/unit/test_numbering: \
	$(patsubst %.c,$(BUILD)/sanitized/%.o,src/capture/catalog/numbering.c $(PROGRAM_SOURCES))
$(BUILD)/sanitized/test/unit/test_sink: \
	$(patsubst %.c,$(BUILD)/sanitized/%.o,$(wildcard src/sink/*.c) $(PROGRAM_SOURCES))

.PHONY: $(UNIT_RUNS)
test-unit: $(UNIT_RUNS)
	$(if $^,,$(error test/unit holds no test_*.c))

$(UNIT_RUNS): test-unit-%: $(BUILD)/sanitized/test/unit/test_%
	UBSAN_OPTIONS=print_stacktrace=1 $<

-include $(UNIT_OBJECTS:.o=.d) $(wildcard $(BUILD)/sanitized/src/s*/*.d)
