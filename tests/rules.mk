# The tests. Included by the Makefile.

PYTHON := /usr/bin/python3
PYTEST_FLAGS ?= -n 3

# Each file is one Check program: `make build/tests/unit/test_units` builds it, and
# `make run-test_units` also runs it.
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_PROGRAMS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
UNIT_RUNS := $(addprefix run-,$(notdir $(UNIT_PROGRAMS)))

$(BUILD)/libpoold.a: $(filter-out %/daemon/main.o,$(DAEMON)) $(COMMON)
	$(RM) $@ && $(AR) qcs $@ $^

$(UNIT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libpoold.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(JSON_LIBS) -luv -lyaml -lsqlite3 \
		-lcheck_pic -lsubunit -lm

$(UNIT_RUNS): run-%: $(BUILD)/tests/unit/%
	CK_TIMEOUT_MULTIPLIER=10 $<

unit: $(UNIT_RUNS)

e2e: all
	POOLD_BUILD=$(BUILD) $(PYTHON) -m pytest $(PYTEST_FLAGS)

test: unit e2e

.PHONY: unit e2e test $(UNIT_RUNS)
-include $(UNIT_SOURCES:%.c=$(BUILD)/obj/%.d)
