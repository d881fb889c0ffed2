"""A manifest with the keys that dbt writes for its built-in tests, ten for each model."""


def manifest(models, schema="public"):
    nodes = {}
    for number in range(models):
        name = f"m{number}"
        model = {"resource_type": "model", "name": name, "relation_name": f'"{schema}"."{name}"', "tags": []}
        nodes[f"model.shop.{name}"] = model | {"package_name": "shop", "config": {"enabled": True}}
        tests = [("unique", "id", {}), *(("not_null", f"c{at}", {}) for at in range(1, 8))]
        tests += [("accepted_values", "c1", {"values": ["a", "b"]})]
        tests += [("relationships", "c2", {"to": f"ref('{name}')", "field": "id"})]
        for kind, column, more in tests:
            arguments = {"column_name": column, "model": f"{{{{ get_where_subquery(ref('{name}')) }}}}", **more}
            nodes[f"test.shop.{kind}_{name}_{column}"] = {
                "resource_type": "test",
                "name": f"{kind}_{name}_{column}",
                "original_file_path": "models/schema.yml",
                "attached_node": f"model.shop.{name}",
                "depends_on": {"nodes": [f"model.shop.{name}"]},
                "test_metadata": {"name": kind, "namespace": None, "kwargs": arguments},
                "config": {"enabled": True, "severity": "ERROR", "warn_if": "!= 0", "error_if": "!= 0"},
            }
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "adapter_type": "postgres"}
    nodes = {name: node | {"unique_id": name} for name, node in nodes.items()}
    return {"metadata": metadata, "nodes": nodes, "sources": {}, "macros": {}}
