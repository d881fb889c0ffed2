"""Every kind of test is planned into units, run, merged and judged by the same steps."""
