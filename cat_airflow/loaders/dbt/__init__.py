"""What a dbt project's manifest says, and how its tests become ours."""
