"""The ways to walk through two sets. ``compare.sets`` picks one."""
