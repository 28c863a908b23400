"""Work with real drivers, which can crash or hang, so it runs in child processes."""
