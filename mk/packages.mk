# The Debian packages that each goal needs. Included by the Makefile.

LIBRARIES := libc6-dev:stdio.h libuv1-dev:uv.h libjansson-dev:jansson.h libyaml-dev:yaml.h \
	libsqlite3-dev:sqlite3.h libsmartcols-dev:libsmartcols/libsmartcols.h \
	libsystemd-dev:systemd/sd-daemon.h libcsv-dev:csv.h libxxhash-dev:xxhash.h

PACKAGES_demo := gcc $(foreach pair,$(LIBRARIES),$(firstword $(subst :, ,$(pair))))
PACKAGES_test := $(PACKAGES_demo) check libsubunit-dev procps python3-pytest python3-pytest-xdist \
	python3-psutil python3-yaml python3-croniter tzdata strace keyutils \
	python3-jsonschema systemd bash-completion zsh man-db tmux prometheus parallel libtext-csv-perl \
	cron curl jq fish less
PACKAGES_timeline := $(PACKAGES_demo)
PACKAGES_soak := $(PACKAGES_demo) python3-psutil python3-yaml
PACKAGES_fixture := $(PACKAGES_soak)
PACKAGES_test-sanitize := $(PACKAGES_test)
PACKAGES_test-portable := $(PACKAGES_test)
PACKAGES_test-jdk := $(PACKAGES_test) openjdk-17-jdk-headless
PACKAGES_test-slurm := $(PACKAGES_test) slurm-wlm slurmd slurmctld munge iproute2
PACKAGES_bench-slurm := $(PACKAGES_test-slurm)
PACKAGES_test-power := $(PACKAGES_test) qemu-system-x86 busybox-static cpio kmod e2fsprogs \
	systemd dbus dbus-user-session libpam-systemd
PACKAGES_test-vm := $(PACKAGES_test-power) nfs-kernel-server rpcbind netbase iproute2
PACKAGES_dist := git
PACKAGES_deb := $(PACKAGES_demo) build-essential debhelper
PACKAGES_test-package := $(PACKAGES_test) $(PACKAGES_deb) git lintian
PACKAGES_format := clang-format
PACKAGES_lint := $(PACKAGES_test) $(PACKAGES_format) clang-tidy shellcheck flake8 mypy
PACKAGES_bench := $(PACKAGES_demo) python3 task-spooler parallel nq time
PACKAGES_fuzz := $(PACKAGES_demo) clang libclang-rt-dev llvm
PACKAGES_test-fuzz := $(PACKAGES_fuzz)

# One call serves all the goals, and comes before every other step, also under -j.
WANTED_PACKAGES := $(sort $(foreach goal,$(MAKECMDGOALS),$(PACKAGES_$(goal))))

packages:
	@$(if $(WANTED_PACKAGES),mk/install-packages $(WANTED_PACKAGES),:)

$(BUILD)/libraries-found: | packages
	@mk/check-packages '$(CC) $(CPPFLAGS)' $(LIBRARIES)
	@mkdir -p $(@D) && touch $@

.PHONY: packages
