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

.PHONY: demo ui lint quick test test-airflow2 test-warehouses conformance servers bench schema constraints

demo: .venv-demo/installed
	@.venv-demo/bin/python -m demo.run

PORT ?= 8080
ui: .venv-demo/installed
	@.venv-demo/bin/python -m demo.tour $(PORT)

lint: .venv/installed
	.venv/bin/ruff format --check .
	.venv/bin/ruff check .
	.venv/bin/mypy
	.venv/bin/lint-imports

quick: lint
	.venv/bin/pytest -m "not airflow and not slow and not warehouses" $(ARGS)

test: lint
	.venv/bin/pytest -m "not warehouses" $(ARGS)

test-warehouses: .venv-warehouses/installed
	.venv-warehouses/bin/pytest -m warehouses tests/engines/test_warehouses.py tests/engines/test_conformance.py \
		tests/engines/test_object_storage.py $(ARGS)

# On the connection in CAT_TEST_CONNECTION, which is kept out of the command line for the sake of its password.
conformance: .venv-warehouses/installed
	@test -n "$$CAT_TEST_CONNECTION" || { echo "Set CAT_TEST_CONNECTION to an Airflow connection, as JSON."; exit 2; }
	.venv-warehouses/bin/pytest tests/engines/test_conformance.py $(ARGS)

# The servers that tests start for themselves. Without them those tests skip.
export CAT_TEST_SERVERS ?= $(CURDIR)/.servers
export PATH := $(PATH):$(CAT_TEST_SERVERS)/minio/bin
servers: $(addprefix $(CAT_TEST_SERVERS)/,mysql84 mysql9 trino minio)

mysql84 := mysql-server=8.4
mysql9 := mysql-server=9.6
trino := trino-server=434
minio := minio-server
$(CAT_TEST_SERVERS)/%:
	micromamba create --quiet --yes --override-channels --channel conda-forge --prefix $@ $($*)

# Its constraints also hold the oldest Arrow, DuckDB, NumPy and sqlglot that the package accepts.
test-airflow2: .venv-airflow2/installed
	.venv-airflow2/bin/pytest -m "not airflow3" tests/tasks tests/engines/test_verdicts.py tests/reading/test_files.py \
		tests/compare/values tests/compare/summary $(ARGS)

bench: .venv/installed .venv-peers/installed
	.venv/bin/python -m benchmarks.run $(ARGS)
	.venv/bin/python -m benchmarks.checks
	.venv/bin/python -m benchmarks.reconcile
	.venv/bin/python -m benchmarks.page

schema: .venv/installed
	.venv/bin/python -m cat_airflow.cli.schema > cat_airflow/suite.schema.json

# After upgrading something in an environment, pin what it now holds.
constraints:
	.venv/bin/pip freeze --exclude-editable > constraints/airflow3.txt
	.venv-airflow2/bin/pip freeze --exclude-editable > constraints/airflow2.txt
	.venv-warehouses/bin/pip freeze --exclude-editable > constraints/warehouses.txt

.venv-demo/installed: pyproject.toml constraints/airflow3.txt
	$(call environment,constraints/airflow3.txt,--editable '.[sqlite$(,)duckdb$(,)smtp]' aiosmtpd)

.venv/installed: pyproject.toml constraints/airflow3.txt
	$(call environment,constraints/airflow3.txt,--editable '.[dev$(MYSQL)]')

.venv-airflow2/installed: pyproject.toml constraints/airflow2.txt
	$(call environment,constraints/airflow2.txt,--editable '.[postgres$(,)sqlite$(,)duckdb$(,)excel$(,)smtp$(,)slack$(MYSQL)]' aiosmtpd hypothesis pytest)

WAREHOUSES := $(addprefix apache-airflow-providers-,amazon databricks google microsoft-mssql odbc oracle snowflake)
.venv-warehouses/installed: pyproject.toml constraints/warehouses.txt
	$(call environment,constraints/warehouses.txt,--no-compile --editable '.[postgres$(,)duckdb]' $(WAREHOUSES) s3fs pytest)

.venv-peers/installed: benchmarks/peers.txt
	$(call environment,benchmarks/peers.txt,--requirement benchmarks/peers.txt)

, := ,
