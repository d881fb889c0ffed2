"""One entry as many tasks: a task lists the shares of the work, a mapped one runs each, and a last one may gather."""
