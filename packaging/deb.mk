# `make deb` builds the Debian packages into BUILD/deb, for the server that PG_CONFIG names.

PACKAGES_deb += $(BUILD_PACKAGES) librdkafka-dev build-essential debhelper fakeroot

.PHONY: deb
deb:
	@scripts/make-deb $(BUILD)/deb $(VERSION) $(PG_MAJOR)
