# The benchmark. `make bench BENCH_FLAGS=--help` lists its options.

PACKAGES_bench += $(BUILD_PACKAGES) python3-dev python3-venv curl time postgresql:wal2json \
	postgresql:decoderbufs maven default-jre-headless

BENCH_PROGRAMS = $(patsubst test/%.c,$(BUILD)/%,$(wildcard test/bench/*.c))

.PHONY: bench bench-floor
bench: all python-package bench-floor $(BENCH_PROGRAMS)
	PYTHONPATH=test $(VENV)/bin/python -m bench $(BENCH_FLAGS)

bench-floor:
	@mkdir -p $(BUILD)/bench/floor-$(PG_MAJOR)
	+$(MAKE) -C $(BUILD)/bench/floor-$(PG_MAJOR) -f $(CURDIR)/test/bench/floor/Makefile \
		PG_CONFIG='$(PG_CONFIG)' with_llvm=no $(PLUGIN_MAKEFLAGS)

$(BENCH_PROGRAMS): $(BUILD)/%: test/%.c $(BUILD)/libchangelog.a
	@mkdir -p $(@D)
	$(CC) $(LIB_CFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(CODEC_LIBS) -o $@
