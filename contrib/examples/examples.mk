# `make examples` builds these programs into $(BUILD)/examples. Each says how to build it alone.

EXAMPLES = $(patsubst contrib/%.c,$(BUILD)/%,$(wildcard contrib/examples/*.c))

.PHONY: examples
examples: $(EXAMPLES)
test-python: examples

$(EXAMPLES): $(BUILD)/%: contrib/%.c $(HEADERS) $(BUILD)/libchangelog.a
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(LIBPQ_CFLAGS) $(CFLAGS) $(LDFLAGS) $< $(BUILD)/libchangelog.a \
		$(CODEC_LIBS) $(LIBPQ_LIBS) -o $@
