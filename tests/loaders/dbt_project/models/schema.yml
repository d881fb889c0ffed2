# Each name starts with the status that dbt gives on the broken rows. On the clean ones, all pass.
groups: [{name: sales, owner: {name: Sales}}]

sources:
  - name: raw
    schema: raw
    tables:
      - name: orders
        config: {loaded_at_field: loaded_at, freshness: {warn_after: {count: 1, period: hour}, error_after: {count: 1, period: day}}}
        data_tests: [{not_null: {name: fail_of_a_source, arguments: {column_name: status}}}]
      - name: customers
        config: {loaded_at_field: "seen::timestamptz", freshness: {error_after: {count: 90, period: minute}, filter: id < 3}}
      - name: copied
        config: {loaded_at_field: loaded_at, freshness: {error_after: {count: 1, period: hour}}}

models:
  - name: passing
    data_tests: [{not_null: {name: fail_ephemeral, arguments: {column_name: status}}}]
  - name: customers
    config: {meta: {owner: crm}}
    data_tests:
      - unique: {name: fail_unique_by_collation, arguments: {column_name: email}}
      - accepted_values: {name: pass_accepted_by_collation, arguments: {column_name: email, values: [a@x, b@x]}}
    columns:
      - {name: Full Name, quote: true, data_tests: [{not_null: {name: fail_quoted}}]}
  - name: orders
    config: {tags: [nightly], group: sales}
    data_tests:
      - not_null: {name: fail_not_null, arguments: {column_name: status}, config: {tags: [quick]}}
      - not_null: {name: pass_where, arguments: {column_name: status}, config: {where: id < 3}}
      - not_null: {name: warn_severity, arguments: {column_name: status}, config: {severity: WARN, error_if: ">0"}}
      - not_null: {name: warn_below_error_if, arguments: {column_name: status}, config: {error_if: ">2"}}
      - not_null: {name: fail_at_error_if, arguments: {column_name: status}, config: {error_if: ">=2", warn_if: ">5"}}
      - not_null: {name: pass_below_both, arguments: {column_name: status}, config: {error_if: ">5", warn_if: ">2"}}
      - not_null: {name: pass_below_warn_if, arguments: {column_name: status}, config: {severity: warn, warn_if: ">2"}}
      - not_null: {name: warn_by_limit, arguments: {column_name: status}, config: {error_if: ">1", limit: 1}}
      - not_null: {name: fail_odd_condition, arguments: {column_name: status}, config: {error_if: "=2"}}
      - not_null: {name: warn_odd_condition, arguments: {column_name: status}, config: {error_if: between 3 and 9}}
      - not_null: {name: fail_expression, arguments: {column_name: "id || status"}}
      - not_null: {name: disabled, arguments: {column_name: status}, config: {enabled: false}}
      - unique: {name: fail_unique, arguments: {column_name: id}}
      - unique: {name: warn_unique_counts_values, arguments: {column_name: id}, config: {error_if: ">1"}}
      - unique: {name: pass_unique_nulls, arguments: {column_name: coupon}}
      - unique: {name: fail_unique_expression, arguments: {column_name: "id * 2"}}
      - unique: {name: fail_fail_calc, arguments: {column_name: id}, config: {error_if: ">2", fail_calc: "coalesce(sum(n_records), 0)"}}
      - accepted_values: {name: fail_accepted, arguments: {column_name: status, values: [open, paid]}}
      - accepted_values: {name: warn_accepted_counts_values, arguments: {column_name: status, values: [open, paid]}, config: {error_if: ">1"}}
      - accepted_values: {name: fail_unquoted, arguments: {column_name: customer_id, values: [1, 1 + 1], quote: false}}
      - accepted_values: {name: pass_numbers, arguments: {column_name: customer_id, values: [1, 2, 9]}}
      - accepted_values: {name: pass_escaped, arguments: {column_name: note, values: ["o''clock", ok, " "]}}
      - relationships: {name: fail_relationships, arguments: {column_name: customer_id, to: "ref('customers')", field: id}}
      - relationships: {name: fail_counts_rows, arguments: {column_name: customer_id, to: "source('raw', 'customers')", field: id}, config: {error_if: ">1"}}
      - relationships: {name: pass_by_collation, arguments: {column_name: email, to: "ref('customers')", field: email}}
      - positive: {name: fail_generic, arguments: {column_name: total}}

      - dbt_utils.unique_combination_of_columns: {name: fail_package_nulls_repeat, arguments: {combination_of_columns: [customer_id, coupon]}}
      - dbt_utils.unique_combination_of_columns: {name: pass_package_combination, arguments: {combination_of_columns: [id, total], quote_columns: true}}
      - dbt_utils.expression_is_true: {name: fail_package_expression, arguments: {expression: total >= 0}}
      - dbt_utils.expression_is_true: {name: pass_package_null_is_true, arguments: {column_name: status, expression: "<> 'x'"}}
      - dbt_utils.expression_is_true: {name: fail_package_subquery, arguments: {expression: "id <= (select 2)"}}
      - dbt_utils.accepted_range: {name: fail_package_range, arguments: {column_name: total, min_value: 0}}
      - dbt_utils.accepted_range: {name: pass_package_range, arguments: {column_name: total, min_value: -5, max_value: 20}}
      - dbt_utils.accepted_range: {name: fail_package_open_range, arguments: {column_name: total, min_value: -5, inclusive: false}}
      - dbt_utils.accepted_range: {name: pass_package_compiled_variable, arguments: {column_name: total, max_value: "{{ var('highest') }}"}}
      - dbt_utils.not_empty_string: {name: fail_package_blank, arguments: {column_name: note}}
      - dbt_utils.not_empty_string: {name: pass_package_untrimmed, arguments: {column_name: note, trim_whitespace: false}}
      - dbt_utils.not_null_proportion: {name: pass_package_proportion, arguments: {column_name: status, at_least: 0.75}}
      - dbt_utils.not_null_proportion: {name: fail_package_proportion, arguments: {column_name: status, at_least: 0.76}}
      - dbt_utils.relationships_where: {name: pass_package_from, arguments: {column_name: customer_id, to: "ref('customers')", field: id, from_condition: customer_id < 9}}
      - dbt_utils.relationships_where: {name: fail_package_to, arguments: {column_name: customer_id, to: "ref('customers')", field: id, from_condition: id < 3, to_condition: '"Full Name" is not null'}}
      - dbt_utils.equal_rowcount: {name: fail_package_rowcount, arguments: {compare_model: "ref('customers')"}}
      - dbt_utils.equal_rowcount: {name: warn_package_compiled_rowcount, arguments: {compare_model: "ref('customers')"}, config: {error_if: ">5"}}
      - dbt_utils.recency: {name: fail_package_recency, arguments: {field: loaded_at, datepart: hour, interval: 1}}
      - dbt_utils.recency: {name: pass_package_recency, arguments: {field: loaded_at, datepart: day, interval: 1}}
      - dbt_utils.recency: {name: pass_package_compiled_month, arguments: {field: loaded_at, datepart: month, interval: 1}}
      - dbt_utils.equality: {name: fail_package_equality, arguments: {compare_model: "ref('copied')"}}
      - dbt_utils.equality: {name: pass_package_repeats_count_once, arguments: {compare_model: "ref('copied')", compare_columns: [email]}}
      - dbt_expectations.expect_compound_columns_to_be_unique: {name: fail_package_compound, arguments: {column_list: [customer_id, coupon]}}
      - dbt_expectations.expect_compound_columns_to_be_unique: {name: pass_package_compound, arguments: {column_list: [customer_id, coupon], ignore_row_if: any_value_is_missing}}
      - dbt_expectations.expect_table_row_count_to_equal_other_table: {name: pass_package_counts, arguments: {compare_model: "ref('customers')", row_condition: id < 3}}
      - dbt_expectations.expect_table_row_count_to_equal_other_table: {name: fail_package_counts, arguments: {compare_model: "ref('copied')"}}
      - dbt_expectations.expect_column_values_to_not_be_null: {name: fail_package_not_null, arguments: {column_name: status, row_condition: id > 2}}
      - dbt_expectations.expect_column_values_to_be_between: {name: fail_package_between, arguments: {column_name: total, min_value: -5, max_value: 99, strictly: true}}
