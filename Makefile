PYTHON ?= python3
# Airflow's MySQL provider compiles its driver. Without the headers, the tests that need MariaDB skip.
MYSQL := $(shell pkg-config --exists libmariadb 2>/dev/null || pkg-config --exists mysqlclient 2>/dev/null && echo ,mysql)

# $(call environment,CONSTRAINTS,WHAT): a virtual environment in the target's folder
define environment
@echo "Installing into $(@D). The first time takes a few minutes."
@$(PYTHON) -m venv $(@D)
@$(@D)/bin/pip install --quiet --disable-pip-version-check --constraint $(1) $(2)
@touch $@
endef

.PHONY: demo ui test test-airflow2 bench schema constraints

demo: .venv-demo/installed
	@.venv-demo/bin/python -m demo.run

PORT ?= 8080
ui: .venv-demo/installed
	@.venv-demo/bin/python -m demo.tour $(PORT)

test: .venv/installed
	.venv/bin/ruff format --check .
	.venv/bin/ruff check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest $(ARGS)

test-airflow2: .venv-airflow2/installed
	.venv-airflow2/bin/pytest -m "not airflow3" tests/tasks tests/engines/test_verdicts.py $(ARGS)

bench: .venv/installed .venv-peers/installed
	.venv/bin/python -m benchmarks.run $(ARGS)

schema: .venv/installed
	.venv/bin/python -m cat_airflow.suite.schema > cat_airflow/suite.schema.json

# After upgrading something in an environment, pin what it now holds.
constraints:
	.venv/bin/pip freeze --exclude-editable > constraints/airflow3.txt
	.venv-airflow2/bin/pip freeze --exclude-editable > constraints/airflow2.txt

.venv-demo/installed: pyproject.toml constraints/airflow3.txt
	$(call environment,constraints/airflow3.txt,--editable '.[sqlite$(,)duckdb$(,)smtp]' aiosmtpd)

.venv/installed: pyproject.toml constraints/airflow3.txt
	$(call environment,constraints/airflow3.txt,--editable '.[dev$(MYSQL)]')

.venv-airflow2/installed: pyproject.toml constraints/airflow2.txt
	$(call environment,constraints/airflow2.txt,--editable '.[postgres$(,)sqlite$(,)duckdb$(,)excel$(,)smtp$(,)slack$(MYSQL)]' aiosmtpd pytest)

.venv-peers/installed: benchmarks/peers.txt
	$(call environment,benchmarks/peers.txt,--requirement benchmarks/peers.txt)

, := ,
