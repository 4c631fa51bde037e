# The fuzz targets. `make fuzz` runs them under libFuzzer, and `make test` replays their corpus.

FUZZ_TARGETS = frames log options pgoutput
FUZZ_SECONDS ?= 900
FUZZ_CC ?= clang
PACKAGES_fuzz += $(filter-out postgresql,$(BUILD_PACKAGES)) clang libclang-rt-dev
$(foreach target,$(FUZZ_TARGETS),$(eval PACKAGES_fuzz-$(target) += $(PACKAGES_fuzz)))

FUZZ_SHARED = test/fuzz/consume.c $(LIB_SOURCES) \
	$(wildcard src/common/program/*.c) \
	$(patsubst %,src/server/%.c,plugin_options sql_text) \
	src/capture/pgoutput/protocol.c src/capture/catalog/value_text.c
FUZZ_SOURCES = $(sort $(wildcard test/fuzz/*.c) $(FUZZ_SHARED))
FUZZ_OBJECTS = $(FUZZ_SOURCES:%.c=$(BUILD)/fuzz/%.o)

# Each target's inputs: the committed corpus, and seeds from the golden files.
$(BUILD)/fuzz/corpus/%/.seeded: test/fuzz/corpus/%.tar.gz test/fuzz/options.txt
	@mkdir -p $(@D)
	@tar -xzf $< -C $(@D)
	@$(SEED_$*)
	@touch $@

SEED_frames = cp formats/golden/*.bin $(@D)
SEED_log = $(SEED_frames) && find formats/golden/log -type f | sort | xargs cat > $(@D)/log.bin && \
	find formats/golden/packed-log -type f | sort | xargs cat > $(@D)/packed-log.bin
SEED_pgoutput = true
SEED_options = split -l 1 --filter='tr -d "\n" > $$FILE' test/fuzz/options.txt $(@D)/typed-

# Tracing comparisons helps to find words, and slows the loops over cells several times over.
FUZZ_COVERAGE = -fsanitize=fuzzer-no-link \
	$(if $(filter src/common/s% src/server/% src/capture/%,$<),,-fno-sanitize-coverage=trace-cmp)

$(FUZZ_OBJECTS): $(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(LIB_CFLAGS) $(LIBPQ_CFLAGS) $(SANITIZE) $(FUZZ_COVERAGE) \
		-MMD -MP -c $< -o $@

$(BUILD)/fuzz/frames $(BUILD)/fuzz/log: $(BUILD)/fuzz/test/fuzz/repair.o
$(FUZZ_TARGETS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(BUILD)/fuzz/test/fuzz/fuzz_%.o \
		$(FUZZ_SHARED:%.c=$(BUILD)/fuzz/%.o)
	$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $^ $(CODEC_LIBS) $(LIBPQ_LIBS) -o $@

$(FUZZ_TARGETS:%=$(BUILD)/sanitized/replay-%): $(BUILD)/sanitized/replay-%: \
		$(patsubst %.c,$(BUILD)/sanitized/%.o,test/fuzz/replay.c $(FUZZ_SHARED)) \
		$(BUILD)/sanitized/test/fuzz/fuzz_%.o
	$(CC) $(SANITIZE) $(LDFLAGS) $^ $(CODEC_LIBS) $(LIBPQ_LIBS) -o $@

.PHONY: fuzz fuzz-keep test-corpus \
	$(foreach goal,fuzz fuzz-keep test-corpus,$(FUZZ_TARGETS:%=$(goal)-%))
fuzz: $(FUZZ_TARGETS:%=fuzz-%)
fuzz-keep: $(FUZZ_TARGETS:%=fuzz-keep-%)
test-corpus: $(FUZZ_TARGETS:%=test-corpus-%)
test: test-corpus

# An input of 16 kB that takes 10 s or 512 MB at once counts as a fault.
$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/% $(BUILD)/fuzz/corpus/%/.seeded
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=$(if $(filter options,$*),512,16384) -timeout=10 \
		-malloc_limit_mb=512 -print_final_stats=1 -artifact_prefix=$<- $(BUILD)/fuzz/corpus/$*

# Replaces the committed corpus with few inputs that reach all the code that the fuzzer reached.
$(FUZZ_TARGETS:%=fuzz-keep-%): fuzz-keep-%: $(BUILD)/fuzz/% $(BUILD)/fuzz/corpus/%/.seeded
	rm -rf $<.kept && mkdir $<.kept
	$< -merge=1 -use_counters=0 $<.kept $(BUILD)/fuzz/corpus/$*
	tar -czf test/fuzz/corpus/$*.tar.gz --sort=name --mtime=@0 --owner=0 --group=0 -C $<.kept .

$(FUZZ_TARGETS:%=test-corpus-%): test-corpus-%: $(BUILD)/sanitized/replay-% \
		$(BUILD)/fuzz/corpus/%/.seeded
	@UBSAN_OPTIONS=print_stacktrace=1 timeout 600 $< $(BUILD)/fuzz/corpus/$*/* \
		$(wildcard test/fuzz/faults/$*-*)

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_SOURCES:%.c=$(BUILD)/sanitized/%.d)
