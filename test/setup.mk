# What the developer targets need: system packages and a Python environment.

PYTHON ?= python3
VENV ?= $(BUILD)/venv
export BUILD PG_CONFIG PYTHON

# `make GOAL` first installs the Debian packages in PACKAGES_GOAL. Any .mk file may add to a list.
BUILD_PACKAGES += gcc libc6-dev pkg-config liblz4-dev libmsgpack-dev libpq-dev libsqlite3-dev postgresql \
	libmicrohttpd-dev
WANTED_PACKAGES = $(sort $(foreach goal,$(MAKECMDGOALS),$(PACKAGES_$(goal))))

.PHONY: packages venv
packages:
	@$(if $(WANTED_PACKAGES),scripts/install-packages $(WANTED_PACKAGES),:)

# make brings its own makefiles up to date before any goal, which puts the installation first even
# under -j. It does so under -n too, hence the condition.
ifeq ($(findstring n,$(firstword -$(MAKEFLAGS))),)
test/setup.mk: | packages
endif

venv: $(VENV)/.complete

$(VENV)/.complete: $(wildcard test/requirements*.txt)
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check $(addprefix -r ,$^)
	touch $@
