# Run by `make bench`, from a folder under BUILD.
MODULES = floor
include $(shell $(PG_CONFIG) --pgxs)
