# changelog-kafka. `make` and `make install` include it where librdkafka 2.0 or later is present.

KAFKA_CFLAGS = -Icontrib/kafka -Isrc $(shell $(PKG_CONFIG) --silence-errors --cflags rdkafka)
KAFKA_SOURCES = $(wildcard contrib/kafka/*.c contrib/kafka/*/*.c)
KAFKA_OBJECTS = $(KAFKA_SOURCES:%.c=$(BUILD)/kafka/%.o)

PACKAGES_kafka += $(BUILD_PACKAGES) librdkafka-dev
PACKAGES_lint += librdkafka-dev
LINT_CFLAGS += $(if $(filter contrib/kafka/%,$<),$(KAFKA_CFLAGS))

.PHONY: kafka install-kafka uninstall-kafka
kafka: $(BUILD)/changelog-kafka $(BUILD)/changelog-kafka.1

ifeq ($(shell $(PKG_CONFIG) --atleast-version=2.0 rdkafka 2>/dev/null && echo present),present)
all: kafka
install: install-kafka
endif
uninstall: uninstall-kafka

$(KAFKA_OBJECTS): $(BUILD)/kafka/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(KAFKA_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/changelog-kafka: $(KAFKA_OBJECTS) $(BUILD)/librooms.a $(BUILD)/libchangelog.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CODEC_LIBS) $(shell $(PKG_CONFIG) --libs rdkafka) -o $@

install-kafka: kafka
	install -D $(BUILD)/changelog-kafka '$(DESTDIR)$(BINDIR)/changelog-kafka'
	install -D -m 644 $(BUILD)/changelog-kafka.1 '$(DESTDIR)$(DATADIR)/man/man1/changelog-kafka.1'

uninstall-kafka:
	rm -f '$(DESTDIR)$(BINDIR)/changelog-kafka' '$(DESTDIR)$(DATADIR)/man/man1/changelog-kafka.1'

-include $(KAFKA_OBJECTS:.o=.d)
