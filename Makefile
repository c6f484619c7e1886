BUILD ?= build
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wcast-qual -Wwrite-strings -Wundef -Wvla -Wno-format-truncation
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -iquote .
ALL_CFLAGS := $(LANGUAGE) -ffunction-sections $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS := -Wl,--gc-sections -Wl,--as-needed $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
COMMON := $(call objects,common/*.c)
WORKER := $(call objects,daemon/worker/*.c daemon/worker/*/*.c)
DAEMON := $(filter-out $(WORKER),$(call objects,daemon/*.c daemon/*/*.c daemon/*/*/*.c))
CLIENT := $(call objects,client/*.c client/*/*.c daemon/core/cron_parse.c)

PROGRAMS := poold poolctl poold-worker

all: $(PROGRAMS:%=$(BUILD)/%)

$(BUILD)/poold: $(DAEMON) $(BUILD)/libcommon.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -ljansson -luv -lyaml -lsqlite3 -lsystemd -lm

# A script may start poolctl for each job, and then loading it is most of the cost. So it has fewer
# segments to map, and Jansson built in where the system has that as an archive.
CLIENT_LIBS ?= -Wl,-z,noseparate-code \
	$(or $(wildcard $(shell $(CC) -print-file-name=libjansson.a)),-ljansson)

$(BUILD)/poolctl: $(CLIENT) $(BUILD)/libcommon.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(CLIENT_LIBS)

$(BUILD)/poold-worker: $(WORKER) $(BUILD)/libcommon.a
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^

$(BUILD)/libcommon.a: $(COMMON)
	$(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c | $(BUILD)/libraries-found
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The assembler embeds these scripts, so the compiler's list of dependencies lacks them.
$(call objects,daemon/backend/slurm/*.c): $(wildcard daemon/backend/slurm/scripts/*.sh)

-include $(patsubst %.o,%.d,$(COMMON) $(DAEMON) $(WORKER) $(CLIENT))

# The tour would drown in the compiler's lines.
ifeq ($(MAKECMDGOALS),demo)
.SILENT:
$(if $(wildcard $(BUILD)/poold),,$(info Building poold, which takes about a minute.))
endif

demo: all
	@docs/demo.sh $(BUILD)

timeline: all
	@docs/timeline.sh $(BUILD) docs/timeline.svg

clean:
	$(RM) -r $(BUILD)

.PHONY: all demo timeline clean
MAKEFLAGS += --no-print-directory

include mk/packages.mk mk/lint.mk mk/install.mk tests/rules.mk tests/fuzz/rules.mk
