# Run from a build folder by the Makefile at the top, which passes CODEC_CFLAGS and CODEC_LIBS.

here := $(patsubst %/,%,$(dir $(realpath $(firstword $(MAKEFILE_LIST)))))
top := $(here)/../..
VPATH := $(here)

MODULE_big = pg_changelog
PGFILEDESC = "pg_changelog - columnar logical decoding output plugin"
EXTENSION = pg_changelog
DATA = $(notdir $(wildcard $(here)/pg_changelog--*.sql))

# The extension's peek and get functions decode frames, so the reader is linked in, privately.
plugin_sources := $(wildcard $(here)/*.c $(here)/extension/*.c)
codec_sources := $(wildcard $(addprefix $(top)/src/,common/*.c format/*.c lib/*.c lib/*/*.c))
plugin_objects := $(plugin_sources:$(here)/%.c=plugin/%.o)
codec_objects := $(codec_sources:$(top)/src/%.c=%.o)
OBJS = $(plugin_objects) codec.a

PG_CPPFLAGS = -I$(top)/include -I$(top)/src -DCHANGELOG_EMBEDDED $(CODEC_CFLAGS)
PG_CFLAGS = $(if $(WERROR),-Werror)
SHLIB_LINK = $(CODEC_LIBS)

# JIT bitcode is of no use to an output plugin, and would need clang.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS was not found through $(PG_CONFIG). Install the server's development files, or set PG_CONFIG)
endif
include $(PGXS)

$(plugin_objects): plugin/%.o: $(here)/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c $< -o $@

$(codec_objects): %.o: $(top)/src/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -D_GNU_SOURCE -fvisibility=hidden -ftree-vectorize \
		-Wno-declaration-after-statement -MMD -MP -c $< -o $@

# From an archive, the linker takes only what the plugin uses.
codec.a: $(codec_objects)
	rm -f $@
	$(AR) rcs $@ $^

-include $(plugin_objects:.o=.d) $(codec_objects:.o=.d)
