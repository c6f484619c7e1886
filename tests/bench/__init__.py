"""The benchmark: `make bench`. A suite is a module with a row in __main__.SUITES."""
