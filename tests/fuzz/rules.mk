# `make fuzz` and `make test-fuzz`. Included by the Makefile.
#
# Each fuzz_NAME.c is a libFuzzer target, with its seeds in NAME/ and its words in NAME.dict, both
# optional. What the fuzzer learns, and any input that fails, is kept in build/fuzz/.

FUZZ_SECONDS ?= 180
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ := BUILD=$(BUILD)/fuzz CC=clang WARNINGS= \
	CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

# The real back ends and the code that starts processes are left out, so no input can run anything.
# So is the backup, which would write wherever an input says.
FUZZED := $(filter-out $(call objects,daemon/*.c daemon/backend/*.c daemon/backend/*/*.c \
	daemon/store/backup.c common/spawn.c common/tree.c common/descendants.c),$(DAEMON) $(COMMON)) \
	$(call objects,tests/fuzz/stand_in.c daemon/turn.c client/io/*.c client/map/cutter.c \
	client/map/lines.c client/map/sheet.c client/map/splitter.c client/map/placeholders.c \
	client/map/line_pattern.c client/crontab/crontab.c client/crontab/syntax.c \
	client/crontab/names.c \
	daemon/backend/slurm/report.c daemon/backend/slurm/listing.c daemon/backend/run_request.c \
	daemon/backend/local/codec.c daemon/backend/local/board.c)

$(BUILD)/libfuzzed.a: $(FUZZED)
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/libfuzzed.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(ALL_LDFLAGS) -o $@ $^ -ljansson -luv -lyaml -lsqlite3 -lsystemd -lm

.PRECIOUS: $(BUILD)/obj/%.o

# One line of the recipe for each target, so that they run in turn.
define fuzz_run
	@mkdir -p $(BUILD)/fuzz/corpus/$(1)
	$(BUILD)/fuzz/fuzz_$(1) $(FUZZ_LIMIT) -timeout=20 -max_len=4096 \
		-verbosity=0 -print_funcs=0 -close_fd_mask=2 -print_final_stats=1 \
		-artifact_prefix=$(abspath $(BUILD))/fuzz/$(1)- \
		$(addprefix -dict=,$(abspath $(wildcard tests/fuzz/$(1).dict))) \
		$(abspath $(BUILD)/fuzz/corpus/$(1) $(wildcard tests/fuzz/$(1)))

endef

fuzz: FUZZ_LIMIT = -max_total_time=$(FUZZ_SECONDS)
test-fuzz: FUZZ_LIMIT = -runs=0
fuzz test-fuzz: | packages
	@$(MAKE) -s $(FUZZ) $(FUZZ_TARGETS:%=$(BUILD)/fuzz/fuzz_%)
	$(foreach target,$(FUZZ_TARGETS),$(call fuzz_run,$(target)))

.PHONY: fuzz test-fuzz
