# What `make test-integration` needs beyond `make test`. The tests fetch their jars themselves.

PACKAGES_test-integration += librdkafka-dev maven default-jre-headless procps $(PACKAGES_deb) \
	clang man-db pgbouncer
PACKAGES_bench-latency += $(BUILD_PACKAGES) python3-dev python3-venv librdkafka-dev maven \
	default-jre-headless procps

.PHONY: venv-integration bench-latency
test-integration: kafka venv-integration
# A worker starts its own broker and Spark, so the tests of one file stay with one worker.
test-integration: PYTEST += --dist=loadfile

venv-integration: $(VENV)/.integration

$(VENV)/.integration: $(wildcard test/integration/requirements*.txt) $(VENV)/.complete | python-package
	$(VENV)/bin/pip install --quiet --disable-pip-version-check \
		$(addprefix -r ,$(filter %.txt,$^))
	touch $@

bench-latency: all kafka venv-integration
	PYTHONPATH=test $(VENV)/bin/python -m integration.kafka.latency $(BENCH_FLAGS)
