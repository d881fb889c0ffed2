PYTHON ?= python3
# Airflow's MySQL provider compiles its driver. Without the headers, the tests that need MariaDB skip.
MYSQL := $(shell pkg-config --exists libmariadb 2>/dev/null || pkg-config --exists mysqlclient 2>/dev/null && echo ,mysql)

# uv compiles nothing ahead. Unless Python may keep what it compiles, each of Airflow's processes takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

# $(call environment,CONSTRAINTS,WHAT): a virtual environment in the target's folder
define environment
@echo "Installing into $(@D). The first time takes a few minutes."
@$(PYTHON) -m venv $(@D)
@$(@D)/bin/pip install --quiet --disable-pip-version-check --constraint constraints/installer.txt uv
@$(@D)/bin/uv pip install --quiet --python $(@D) --constraint $(1) $(2)
@touch $@
endef

.PHONY: demo ui lint quick test test-airflow2 test-pinned test-warehouses conformance servers bench schema constraints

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

# A file's tests share servers, so a file stays with one worker.
WORKERS ?= 2
PYTEST := .venv/bin/pytest --numprocesses $(WORKERS) --dist loadfile

quick: lint
	$(PYTEST) -m "not airflow and not slow and not pinned and not warehouses" $(ARGS)

# The tests that need an Airflow share one, which keeps the cores busy by itself. ARGS may select none in one of the runs.
NONE_IS_FINE = $(if $(ARGS),|| test $$? = 5)
test: lint .venv-dbt/installed .venv-soda/installed .venv-gx/installed
	$(PYTEST) -m "not airflow and not pinned and not warehouses" $(ARGS) $(NONE_IS_FINE)
	.venv/bin/pytest -m "airflow and not pinned" $(ARGS) $(NONE_IS_FINE)

test-warehouses: .venv-warehouses/installed
	.venv-warehouses/bin/pytest -m warehouses tests/engines/test_warehouses.py tests/engines/test_conformance.py \
		tests/engines/test_object_storage.py tests/engines/test_publishing_conformance.py $(ARGS)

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
		tests/compare/values tests/compare/summary tests/compare/columns/test_zones.py $(ARGS)

# A short DAG on each version of Airflow that constraints/pinned/ has a file for. `make test-pinned-3.0.6` runs one.
PINNED := $(basename $(notdir $(wildcard constraints/pinned/*.txt)))
test-pinned: $(addprefix test-pinned-,$(PINNED))

test-pinned-%: .venv-pinned-%/installed
	.venv-pinned-$*/bin/pytest -p no:cacheprovider tests/pinned $(ARGS)

bench: .venv/installed .venv-peers/installed .venv-dbt/installed .venv-soda/installed .venv-gx/installed .venv-tables/installed
	.venv/bin/python -m benchmarks.run $(ARGS)
	.venv/bin/python -m benchmarks.far
	.venv/bin/python -m benchmarks.csv_source
	.venv/bin/python -m benchmarks.dbt
	.venv/bin/python -m benchmarks.checks
	.venv/bin/python -m benchmarks.other_tools
	.venv/bin/python -m benchmarks.watch
	.venv/bin/python -m benchmarks.watch_speed
	.venv/bin/python -m benchmarks.publish
	.venv/bin/python -m benchmarks.incremental
	.venv/bin/python -m benchmarks.command
	.venv/bin/python -m benchmarks.reconcile
	.venv/bin/python -m benchmarks.page

schema: .venv/installed
	.venv/bin/python -m tools.generate

# After upgrading something in an environment, pin what it now holds.
constraints:
	.venv/bin/pip freeze --exclude-editable --exclude uv > constraints/airflow3.txt
	.venv-airflow2/bin/pip freeze --exclude-editable --exclude uv > constraints/airflow2.txt
	.venv-warehouses/bin/pip freeze --exclude-editable --exclude uv > constraints/warehouses.txt

.venv-demo/installed: pyproject.toml constraints/airflow3.txt
	$(call environment,constraints/airflow3.txt,--editable '.[sqlite$(,)duckdb$(,)smtp]' aiosmtpd)

.venv/installed: pyproject.toml constraints/airflow3.txt
	$(call environment,constraints/airflow3.txt,--editable '.[dev$(MYSQL)]')

.venv-airflow2/installed: pyproject.toml constraints/airflow2.txt
	$(call environment,constraints/airflow2.txt,--editable '.[postgres$(,)sqlite$(,)duckdb$(,)excel$(,)smtp$(,)slack$(MYSQL)]' aiosmtpd hypothesis pytest)

WAREHOUSES := $(addprefix apache-airflow-providers-,amazon databricks google microsoft-mssql odbc oracle snowflake)
# Spark needs Java 17 or later.
EMULATORS := 'fakesnow[server]' pyspark zetasql
.venv-warehouses/installed: pyproject.toml constraints/warehouses.txt
	$(call environment,constraints/warehouses.txt,--editable '.[postgres$(,)duckdb]' $(WAREHOUSES) $(EMULATORS) s3fs pytest)

# Airflow's pins are for Python 3.12.
.venv-tools/installed:
	micromamba create --quiet --yes --override-channels --channel conda-forge --prefix $(CURDIR)/$(@D) python=3.12 uv
	@touch $@

pinned_airflow = apache-airflow==$*
pinned_extras = postgres,sqlite,excel,smtp,slack,openlineage$(MYSQL),duckdb
# The DuckDB provider asks for a newer common-sql than these two pin. It is added without its dependencies.
.venv-pinned-2.11.0/installed .venv-pinned-3.0.6/installed: pinned_extras = postgres,sqlite,excel,smtp,slack,openlineage$(MYSQL)
# Of 3.4, the core is installed without the package apache-airflow, which holds no code.
.venv-pinned-3.4.0/installed: pinned_airflow = apache-airflow-core==$* --excludes constraints/without-metapackage.txt

.PRECIOUS: .venv-pinned-%/installed
.venv-pinned-%/installed: pyproject.toml constraints/pinned/%.txt .venv-tools/installed
	.venv-tools/bin/uv venv --quiet --clear --python .venv-tools/bin/python $(@D)
	.venv-tools/bin/uv pip install --quiet --python $(@D) --constraint constraints/pinned/$*.txt \
		$(pinned_airflow) --editable '.[$(pinned_extras)]' aiosmtpd pytest
	.venv-tools/bin/uv pip install --quiet --python $(@D) --no-deps apache-airflow-providers-duckdb
	@touch $@

.venv-dbt/installed: constraints/dbt.txt
	$(call environment,constraints/dbt.txt,dbt-core dbt-postgres)

# Soda imports distutils, which setuptools supplies from Python 3.12 on.
.venv-soda/installed: constraints/soda.txt
	$(call environment,constraints/soda.txt,soda-core-postgres setuptools)

.venv-gx/installed: constraints/gx.txt
	$(call environment,constraints/gx.txt,great-expectations sqlalchemy psycopg2-binary)

.venv-peers/installed: benchmarks/peers.txt
	$(call environment,benchmarks/peers.txt,--requirement benchmarks/peers.txt)

.venv-tables/installed: benchmarks/tables.txt .venv/installed
	.venv/bin/uv pip install --quiet --python .venv --no-deps --target $(@D) --requirement $<
	@touch $@

, := ,
