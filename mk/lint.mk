# `make lint` and `make format`. Included by the Makefile.

files = $(sort $(shell find daemon client common tests docs mk .ci -type f \( $(1) \) 2>/dev/null))
C_SOURCES = $(call files,-name '*.c')
C_FILES = $(call files,-name '*.[ch]')
SHELL_SCRIPTS = $(shell grep -lE '^.!/.*\b(ba)?sh$$' $(call files,-perm -u+x -o -name '*.sh')) \
	client/completion/poolctl.bash debian/poold.postrm debian/poold.prerm
TYPED_PYTHON = $(call files,-name '*.py' ! -name 'test_*')

LINTS := $(addprefix lint-,format layers cycles shell python warnings tidy)

lint: $(LINTS)
$(LINTS) format: | packages

format:
	@clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	$(PYTHON) .ci/check_layers.py

# `make lint-cycles FOLDER=daemon/engine` checks one folder.
FOLDER := daemon client common
lint-cycles: $(call objects,$(filter $(addsuffix %,$(FOLDER)),$(C_SOURCES)))
	$(PYTHON) .ci/check_cycles.py $(BUILD)/obj $(FOLDER)

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

lint-python:
	flake8 . .ci
	@mypy --cache-dir $(BUILD)/mypy $(TYPED_PYTHON)

# A real compilation, since many warnings come from the optimiser.
lint-warnings:
	@$(MAKE) -s BUILD=$(BUILD)/strict CFLAGS='-O2 -Werror' \
		$(C_SOURCES:%.c=$(BUILD)/strict/obj/%.o)

# `make lint-tidy C_SOURCES=common/units.c` checks one file. The analyzer's own bound on the paths
# of a function is 225000, which takes three times as long.
TIDY_NODES := 30000
lint-tidy:
	@printf '%s\n' $(C_SOURCES) | xargs -P "$$(nproc)" -I {} \
		clang-tidy --quiet {} -- $(LANGUAGE) -DPOOLD_FAULTS -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

.PHONY: lint format $(LINTS)
