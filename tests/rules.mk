# The tests. Included by the Makefile.

PYTHON := /usr/bin/python3
PYTEST_FLAGS ?= -n 3

# Each file is one Check program: `make build/tests/unit/test_units` builds it, and
# `make run-test_units` also runs it.
UNIT_SOURCES := $(wildcard tests/unit/test_*.c tests/jdk/test_*.c)
UNIT_PROGRAMS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
UNIT_RUNS := $(addprefix run-,$(notdir $(UNIT_PROGRAMS)))

$(BUILD)/libpoold.a: $(filter-out %/daemon/main.o,$(DAEMON)) $(COMMON)
	$(RM) $@ && $(AR) qcs $@ $^

$(UNIT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libpoold.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -ljansson -luv -lyaml -lsqlite3 \
		-lcheck_pic -lsubunit -lm

# The back end looks for the worker next to the running program.
$(BUILD)/tests/unit/test_backend: | $(BUILD)/tests/unit/poold-worker
$(BUILD)/tests/unit/poold-worker: $(BUILD)/poold-worker
	@mkdir -p $(@D)
	ln -sf ../../poold-worker $@

$(foreach program,$(UNIT_PROGRAMS),$(eval run-$(notdir $(program)): $(program)))
$(UNIT_RUNS):
	CK_TIMEOUT_MULTIPLIER=10 $<

unit: $(UNIT_RUNS)

# Variants of the build, each in its own folder. The release build is $(BUILD) itself.
FAULTS := BUILD=$(BUILD)/faults CPPFLAGS=-DPOOLD_FAULTS
# With shared runtimes, UBSan ignores log_path, and a worker's report would be lost.
SANITIZE := BUILD=$(BUILD)/sanitize CPPFLAGS=-DPOOLD_FAULTS \
	CFLAGS='-Og -g -fsanitize=address,undefined -fno-sanitize-recover=all' \
	LDFLAGS='-static-libasan -static-libubsan'

faults: | packages
	@$(MAKE) -s $(FAULTS) all

sanitize: | packages
	@$(MAKE) -s $(SANITIZE) all $(UNIT_SOURCES:%.c=$(BUILD)/sanitize/%)

# $(call pytest,the build under test,the one with fault points)
pytest = POOLD_BUILD=$(1) POOLD_FAULTS_BUILD=$(2) POOLD_RELEASE_BUILD=$(BUILD) \
	$(PYTHON) -m pytest $(PYTEST_FLAGS)

e2e: all faults
	$(call pytest,$(BUILD),$(BUILD)/faults)

test: unit e2e

test-sanitize: all sanitize
	@$(MAKE) -s $(SANITIZE) unit
	$(call pytest,$(BUILD)/sanitize,$(BUILD)/sanitize)

test-package: deb
	$(call pytest,$(BUILD),$(BUILD)/faults) tests/package

# A quick part of the tests, on the oldest libraries that the manual allows and on the newest.
PORTABLE_TESTS := $(patsubst %,tests/e2e/test_%.py,batches cli_jobs cli_submit cli_views daemon \
	dependencies formats job map state)
test-portable: | packages
	+set -e; for age in oldest newest; do \
		tests/portable $$age $(BUILD)/$$age; \
		$(call pytest,$(BUILD)/$$age,none) -m 'not build' $(PORTABLE_TESTS); \
	done

# These tests mostly wait, so many run at once.
test-slurm: PYTEST_FLAGS = -n 8
test-slurm: all faults
	$(call pytest,$(BUILD),$(BUILD)/faults) tests/e2e/slurm

bench-slurm: all
	POOLD_BUILD=$(BUILD) $(PYTHON) tests/e2e/slurm_overhead.py

# Records new scenarios from the JDK, and replays them.
SEED ?= 2
COUNT ?= 200
test-jdk: export POOLD_TRACES = $(abspath $(BUILD)/traces.jsonl)
test-jdk: all $(BUILD)/tests/jdk/test_replay
	java tests/jdk/Oracle.java $(SEED) $(COUNT) >$(POOLD_TRACES)
	CK_TIMEOUT_MULTIPLIER=10 $(BUILD)/tests/jdk/test_replay
	$(call pytest,$(BUILD),$(BUILD)/faults) tests/e2e/test_jdk.py

# `make soak SOAK_FLAGS=--help` lists the options.
soak: all
	POOLD_BUILD=$(BUILD) $(PYTHON) tests/e2e/soak.py $(SOAK_FLAGS)

# Saves a state folder of today's format under tests/e2e/formats.
fixture: all
	POOLD_BUILD=$(BUILD) $(PYTHON) tests/e2e/make_fixture.py

test-power: faults
	$(PYTHON) tests/e2e/power_cuts.py $(BUILD)/faults

test-vm: PYTEST_FLAGS =
test-vm: all
	$(call pytest,$(BUILD),none) tests/e2e/vm

$(BUILD)/slow_flush.so: tests/bench/slow_flush.c
	$(CC) $(ALL_CFLAGS) -shared -fPIC -o $@ $<

# `make bench BENCH_FLAGS=--help` lists the suites and options.
bench: all $(BUILD)/slow_flush.so
	PYTHONPATH=tests $(PYTHON) -m bench --build $(BUILD) $(BENCH_FLAGS)

.PHONY: test-slurm bench-slurm test-portable test-power test-vm
.PHONY: test-package unit $(UNIT_RUNS) faults sanitize e2e test test-sanitize test-jdk soak fixture bench
-include $(wildcard $(BUILD)/obj/tests/*/*.d)
