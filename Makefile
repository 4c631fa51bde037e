# Builds the plugin, libchangelog and the commands into build/. See README.md.

PG_CONFIG ?= pg_config
PKG_CONFIG ?= pkg-config
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
BUILD ?= build

VERSION := $(shell sed -n 's/^.define CHANGELOG_VERSION "\(.*\)"/\1/p' include/changelog/reader.h)
HEADERS = $(wildcard include/changelog.h include/changelog/*.h)
SONAME := libchangelog.so.1

# msgpack-c's packer is all in its headers, so nothing links it. Version 4 has the older name.
CODEC_CFLAGS = $(shell $(PKG_CONFIG) --cflags liblz4) \
	$(shell $(PKG_CONFIG) --silence-errors --cflags msgpack-c || $(PKG_CONFIG) --cflags msgpack)
CODEC_LIBS = $(shell $(PKG_CONFIG) --libs liblz4)
LIBPQ_CFLAGS = $(shell $(PKG_CONFIG) --cflags libpq)
LIBPQ_LIBS = $(shell $(PKG_CONFIG) --libs libpq)
SQLITE_CFLAGS = $(shell $(PKG_CONFIG) --cflags sqlite3)
SQLITE_LIBS = $(shell $(PKG_CONFIG) --libs sqlite3)
# Only `changelog serve` needs these, so the command is built without it where they are missing.
HTTP_CFLAGS := $(shell $(PKG_CONFIG) --silence-errors --cflags libmicrohttpd gnutls) -I$(BUILD)/generated
HTTP_LIBS := $(shell $(PKG_CONFIG) --silence-errors --libs libmicrohttpd gnutls)
LEFT_OUT = $(if $(HTTP_LIBS),src/cli/serve_absent.c,src/cli/serve.c src/sink/serve/%)

CFLAGS ?= -O3 -g
WARNINGS = -Wall -Wextra -Wshadow -Wmissing-prototypes -Wformat=2 $(if $(WERROR),-Werror)
BASE_CFLAGS = -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude $(WARNINGS) $(CPPFLAGS)
LIB_CFLAGS = $(BASE_CFLAGS) -Isrc $(CODEC_CFLAGS) -fPIC -fvisibility=hidden -ftree-vectorize

LIB_SOURCES = $(wildcard src/common/*.c src/format/*.c src/lib/*.c src/lib/*/*.c)
LIB_OBJECTS = $(LIB_SOURCES:%.c=$(BUILD)/%.o)
# What the commands share beyond the library. Each links only the parts that it uses.
ROOMS = common/program state server compose capture sink
ROOM_SOURCES = $(filter-out $(LEFT_OUT),$(wildcard $(ROOMS:%=src/%/*.c) $(ROOMS:%=src/%/*/*.c)))
ROOM_OBJECTS = $(ROOM_SOURCES:%.c=$(BUILD)/%.o)
CLI_SOURCES = $(filter-out $(LEFT_OUT),$(wildcard src/cli/*.c))
CLI_OBJECTS = $(CLI_SOURCES:%.c=$(BUILD)/%.o)

# Each major version of the server has its own folder, so several can be built side by side.
PG_MAJOR = $(shell $(PG_CONFIG) --version | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
PLUGIN_BUILD = $(BUILD)/plugin-$(PG_MAJOR)
PLUGIN_MAKE = $(MAKE) -C $(PLUGIN_BUILD) -f $(CURDIR)/src/plugin/Makefile PG_CONFIG='$(PG_CONFIG)' \
	CODEC_CFLAGS='$(CODEC_CFLAGS)' CODEC_LIBS='$(CODEC_LIBS)' $(PLUGIN_MAKEFLAGS)

.PHONY: all lib cli plugin clean $(foreach verb,install uninstall,$(verb) $(verb)-lib $(verb)-cli $(verb)-plugin)
all: lib cli plugin
lib: $(BUILD)/libchangelog.a $(BUILD)/$(SONAME)
cli: $(BUILD)/changelog $(BUILD)/changelog.1

plugin:
	@mkdir -p $(PLUGIN_BUILD)
	+$(PLUGIN_MAKE)

$(LIB_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LIB_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(ROOM_OBJECTS) $(CLI_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -Isrc $(LIBPQ_CFLAGS) $(SQLITE_CFLAGS) $(CODEC_CFLAGS) $(HTTP_CFLAGS) \
		$(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/src/sink/serve/routes.o: $(BUILD)/generated/openapi.inc
$(BUILD)/generated/openapi.inc: formats/openapi.yaml
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@.new && mv $@.new $@

$(BUILD)/libchangelog.a: $(LIB_OBJECTS)
$(BUILD)/librooms.a: $(ROOM_OBJECTS)
$(BUILD)/libchangelog.a $(BUILD)/librooms.a:
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/$(SONAME): $(LIB_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) $^ $(CODEC_LIBS) -o $@
	ln -sf $(SONAME) $(BUILD)/libchangelog.so

$(BUILD)/changelog: $(CLI_OBJECTS) $(BUILD)/librooms.a $(BUILD)/libchangelog.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CODEC_LIBS) $(LIBPQ_LIBS) $(SQLITE_LIBS) $(HTTP_LIBS) -pthread -o $@

$(BUILD)/%.1: $(BUILD)/% scripts/help-to-man
	scripts/help-to-man $< > $@.new && mv $@.new $@

COMPLETIONS = $(DESTDIR)$(DATADIR)/bash-completion/completions

install: install-lib install-cli install-plugin

install-lib: lib
	install -d '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(INCLUDEDIR)/changelog'
	install -m 644 include/changelog.h '$(DESTDIR)$(INCLUDEDIR)'
	install -m 644 include/changelog/*.h '$(DESTDIR)$(INCLUDEDIR)/changelog'
	install -m 644 $(BUILD)/libchangelog.a $(BUILD)/$(SONAME) '$(DESTDIR)$(LIBDIR)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libchangelog.so'
	sed -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' -e 's|@VERSION@|$(VERSION)|' \
		src/lib/libchangelog.pc.in > '$(DESTDIR)$(LIBDIR)/pkgconfig/libchangelog.pc'
	if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ] && command -v ldconfig >/dev/null; then ldconfig; fi

PYTHON_COMMANDS = changelog-kinesis changelog-lake changelog-views
COMPANIONS = changelog-kafka $(PYTHON_COMMANDS)

install-cli: cli
	install -D $(BUILD)/changelog '$(DESTDIR)$(BINDIR)/changelog'
	install -D -m 644 $(BUILD)/changelog.1 '$(DESTDIR)$(DATADIR)/man/man1/changelog.1'
	install -D -m 644 contrib/completion/changelog.bash '$(COMPLETIONS)/changelog'
	$(foreach name,$(COMPANIONS),ln -sf changelog '$(COMPLETIONS)/$(name)' &&) :

install-plugin: plugin
	+$(PLUGIN_MAKE) install DESTDIR='$(if $(DESTDIR),$(abspath $(DESTDIR)))'

uninstall: uninstall-lib uninstall-cli uninstall-plugin

uninstall-lib:
	rm -f $(HEADERS:include/%='$(DESTDIR)$(INCLUDEDIR)/%') \
		$(patsubst %,'$(DESTDIR)$(LIBDIR)/%',libchangelog.a libchangelog.so $(SONAME) pkgconfig/libchangelog.pc)
	rmdir '$(DESTDIR)$(INCLUDEDIR)/changelog' 2>/dev/null || :

uninstall-cli:
	rm -f '$(DESTDIR)$(BINDIR)/changelog' '$(DESTDIR)$(DATADIR)/man/man1/changelog.1' \
		'$(COMPLETIONS)/changelog' $(COMPANIONS:%='$(COMPLETIONS)/%')

uninstall-plugin:
	@mkdir -p $(PLUGIN_BUILD)
	+$(PLUGIN_MAKE) uninstall DESTDIR='$(if $(DESTDIR),$(abspath $(DESTDIR)))'

clean:
	rm -rf $(BUILD)

-include $(LIB_OBJECTS:.o=.d) $(ROOM_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
include $(wildcard test/*.mk contrib/*/*.mk packaging/*.mk)
