# Run by `make bench`, from a folder under BUILD.
MODULES = floor
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
