# The job needs no building. Lint does not install pyspark, so its types are not checked.

.PHONY: lint-spark
lint-python: lint-spark
lint-spark: venv
	MYPYPATH=contrib/spark:contrib/python $(VENV)/bin/mypy --cache-dir $(BUILD)/lint/mypy-spark \
		--no-site-packages --ignore-missing-imports contrib/spark
