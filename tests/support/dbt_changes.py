"""Random dbt projects and changes to them, with a plain model of their rows, and builds that need no dbt."""

import json
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field


@dataclass
class Model:
    parent: str
    materialized: str
    factor: int
    #: It drops the rows whose id this divides.
    divisor: int
    #: The macro whose number it adds, if any. outer calls inner.
    macro: str
    has_key: bool
    has_extra: bool = False
    comment: str = ""

    def sql(self, parent, macro):
        extra = ", 1 as extra" * self.has_extra
        amount = f"amount * {self.factor} + {macro if self.macro else 0}"
        return f"select id, {amount} as amount{extra} from {parent} p where id % {self.divisor} <> 0 --{self.comment}\n"

    @property
    def raw_code(self):
        return self.sql(f"{{{{ ref('{self.parent}') }}}}", f"{{{{ {self.macro}() }}}}")


@dataclass
class Shop:
    seed: dict
    inner: int = 1
    models: dict = field(default_factory=dict)

    @property
    def macros(self):
        return {"inner": str(self.inner), "outer": "({{ inner() }} + 100)"}

    def added_by(self, model):
        return {"": 0, "inner": self.inner, "outer": self.inner + 100}[model.macro]

    def rows(self, name):
        if name == "raw":
            return self.seed
        model = self.models[name]
        kept = {key: amount for key, amount in self.rows(model.parent).items() if key % model.divisor}
        return {key: amount * model.factor + self.added_by(model) for key, amount in kept.items()}

    def has_table(self, name):
        return name == "raw" or (name in self.models and self.models[name].materialized != "ephemeral")


def random_model(chance, shop):
    parent = chance.choice(["raw", *shop.models])
    materialized = chance.choice(["table", "view", "view", "ephemeral"])
    macro = chance.choice(["", "", "", "inner", "outer"])
    return Model(parent, materialized, chance.randint(1, 3), chance.choice([7, 11, 999]), macro, chance.random() < 0.7)


def random_change(chance, size, edits):
    """Return a project, and the same after some edits."""
    old = Shop({key: chance.randint(-50, 500) for key in range(1, 41)})
    for number in range(size):
        old.models[f"m{number}"] = random_model(chance, old)
    new = deepcopy(old)
    for edit in edits:
        name, model = chance.choice(list(new.models.items()))
        match edit:
            case "factor":
                model.factor += 1
            case "filter":
                model.divisor = 5
            case "comment":
                model.comment = "A remark"
            case "column":
                model.has_extra = True
            case "config":
                model.materialized = "view" if model.materialized == "table" else "table"
            case "macro":
                new.inner += 1
            case "seed":
                new.seed = {key + (key == 3) * 100: amount + (key == 4) for key, amount in new.seed.items()}
            case "new":
                new.models["added"] = random_model(chance, new)
            case "removed" if all(other.parent != name for other in new.models.values()):
                del new.models[name]
    return old, new


EDITS = ["factor", "filter", "comment", "column", "config", "macro", "seed", "new", "removed"]


def touched(old, new):
    """The nodes of the new project that were edited, or lie after one that was."""
    names = {"raw"} if old.seed != new.seed else set()
    for name, model in new.models.items():
        if old.models.get(name) != model or (model.macro and old.inner != new.inner) or model.parent in names:
            names.add(name)
    return names


def expected(old, new):
    """For each model that a diff lists: its verdict, and if it is compared its counts and the move of its sum."""
    found = {}
    for name in touched(old, new) | (old.models.keys() - new.models.keys()):
        if old.has_table(name) and new.has_table(name):
            before, after = old.rows(name), new.rows(name)
            alone = [Counter(one.items()) - Counter(other.items()) for one, other in ((before, after), (after, before))]
            has_key = name != "raw" and new.models[name].has_key
            changed = sum(key in after for key, _ in alone[0]) if has_key else 0
            counts = (changed, alone[0].total() - changed, alone[1].total() - changed)
            has_new_column = name != "raw" and new.models[name].has_extra
            verdict = "Failed" if any(counts) or has_new_column else "Passed"
            found[name] = (verdict, *counts, sum(after.values()) - sum(before.values()))
        elif old.has_table(name) or new.has_table(name):
            found[name] = ("Failed",)
    return found


def reported(path):
    """The same, from a JSON output."""
    found = {}
    for result in json.loads(path.read_text())["results"]:
        found[result["name"]] = (result["verdict"],)
        if totals := result["totals"]:
            kinds = ("changed", "only_in_first", "only_in_second")
            moved = sum(int(each[kind]) for each in totals["sums"] for kind in kinds)
            found[result["name"]] += (*map(totals.get, kinds), moved)
    return found


def write_project(project, shop):
    """Write the files for dbt itself."""
    for stale in project.folder.glob("models/*.sql"):
        stale.unlink()
    configs = {name: {"+materialized": model.materialized} for name, model in shop.models.items()}
    project.write("dbt_project.yml", {"name": "shop", "profile": "shop", "models": {"shop": configs}})
    project.write("seeds/raw.csv", "id,amount\n" + "".join(f"{key},{amount}\n" for key, amount in shop.seed.items()))
    for name, text in shop.macros.items():
        project.write(f"macros/{name}.sql", f"{{% macro {name}() %}}{text}{{% endmacro %}}")
    for name, model in shop.models.items():
        project.write(f"models/{name}.sql", model.raw_code)
    columns = [{"name": "id", "data_tests": ["unique"]}]
    keyed = [{"name": name, "columns": columns} for name, model in shop.models.items() if model.has_key]
    project.write("models/schema.yml", {"version": 2, "models": keyed})


class Written:
    """A manifest with the keys that dbt writes, whose models the test builds itself."""

    def __init__(self, folder, schema):
        self.folder, self.schema, self.nodes, self.macros = folder, schema, {}, {}

    def node(self, name, raw_code="", parents=(), *, kind="model", macros=(), config=None, key=(), **more):
        config = {"materialized": "table", **(config or {})}
        ids = [next(each for each in self.nodes if each.endswith(f".{parent}")) for parent in parents]
        self.nodes[f"{kind}.shop.{name}"] = {
            "unique_id": f"{kind}.shop.{name}",
            "resource_type": kind,
            "package_name": "shop",
            "name": name,
            "relation_name": None if config["materialized"] == "ephemeral" else f'"{self.schema}"."{name}"',
            "raw_code": raw_code,
            "config": config,
            "unrendered_config": config,
            "depends_on": {"nodes": ids, "macros": [f"macro.shop.{macro}" for macro in macros]},
            **more,
        }
        if key:
            arguments = {"combination_of_columns": list(key)}
            metadata = {"name": "unique_combination_of_columns", "namespace": "dbt_utils", "kwargs": arguments}
            self.node(f"key_of_{name}", kind="test", attached_node=f"{kind}.shop.{name}", test_metadata=metadata)

    def macro(self, name, text, calls=(), package="shop"):
        self.macros[f"macro.{package}.{name}"] = {
            "unique_id": f"macro.{package}.{name}",
            "name": name,
            "package_name": package,
            "macro_sql": f"{{% macro {name}() %}}{text}{{% endmacro %}}",
            "depends_on": {"macros": [f"macro.{package}.{each}" for each in calls]},
        }

    def save(self, statuses=None, **arguments):
        """With ``statuses``, the results of its run lie beside it."""
        self.folder.mkdir(exist_ok=True)
        metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "project_name": "shop"}
        metadata |= {"adapter_type": "postgres", "invocation_id": self.schema}
        content = {"metadata": metadata, "nodes": self.nodes, "macros": self.macros}
        (self.folder / "manifest.json").write_text(json.dumps(content))
        if statuses is not None:
            results = [{"unique_id": f"model.shop.{name}", "status": status} for name, status in statuses.items()]
            run = {"metadata": metadata, "args": {"which": "build", **arguments}, "results": results}
            (self.folder / "run_results.json").write_text(json.dumps(run))
        return self.folder / "manifest.json"


def build(shop, written, database):
    """Do as dbt would, and return the manifest."""

    def rows_of(name):
        if shop.has_table(name):
            return f"{written.schema}.{name}"
        return f"({shop.models[name].sql(rows_of(shop.models[name].parent), shop.added_by(shop.models[name]))})"

    values = ", ".join(map(str, shop.seed.items()))
    statements = [f"create table {rows_of('raw')} as select * from (values {values}) v (id, amount)"]
    written.node("raw", kind="seed", checksum={"name": "sha256", "checksum": values})
    for name, text in shop.macros.items():
        written.macro(name, text, ["inner"] * (name == "outer"))
    for name, model in shop.models.items():
        more = {"macros": filter(None, [model.macro]), "key": ["id"] * model.has_key}
        written.node(name, model.raw_code, [model.parent], config={"materialized": model.materialized}, **more)
        if shop.has_table(name):
            sql = model.sql(rows_of(model.parent), shop.added_by(model))
            statements.append(f"create {model.materialized} {rows_of(name)} as {sql}")
    database.execute(f"create schema {written.schema}", *statements)
    return written.save()
