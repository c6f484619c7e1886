# `make install`, `uninstall`, `man`, `schema`, `dist` and `deb`. Included by the Makefile.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBEXECDIR ?= $(PREFIX)/libexec/poold
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/poold
SYSTEM_UNIT_DIR ?= $(PREFIX)/lib/systemd/system
USER_UNIT_DIR ?= $(DATADIR)/systemd/user
BASH_DIR ?= $(DATADIR)/bash-completion/completions
ZSH_DIR ?= $(DATADIR)/zsh/site-functions
FISH_DIR ?= $(DATADIR)/fish/vendor_completions.d

VERSION := $(shell sed -n 's/.*POOLD_VERSION "\(.*\)"/\1/p' common/version.h)
COMMANDS := poold poolctl
UNITS := poold.service poold.socket
PAGES := poolctl.1 poold.yaml.5 poold.8

# $(call page,NAME,SECTION,what it is)
page = awk -f docs/man.awk -v name=$(1) -v section=$(2) -v summary='$(3)' -v version=$(VERSION)

man: $(PAGES:%=$(BUILD)/man/%)
$(PAGES:%=$(BUILD)/man/%): docs/man.awk common/version.h | $(BUILD)/man
$(BUILD)/man:
	mkdir -p $@
$(BUILD)/man/poolctl.1: docs/commands.md docs/hands-on.md docs/map.md docs/notices.md \
		docs/cron.md $(BUILD)/poolctl
	$(BUILD)/poolctl help --all | $(call page,poolctl,1,submit and watch jobs in poold) - \
		$(filter %.md,$^) >$@
$(BUILD)/man/poold.yaml.5: docs/configuration.md docs/resources.md docs/schedules.md \
		docs/sharing.md
	$(call page,poold.yaml,5,the configuration of poold) $(filter %.md,$^) >$@
$(BUILD)/man/poold.8: docs/service.md $(BUILD)/poold
	$(BUILD)/poold --help | $(call page,poold,8,run jobs in pools of workers) - $< >$@

schema: $(BUILD)/poold
	$< --schema >config/poold.schema.json

install: install-programs install-units install-data

# The programs find each other in one folder. Each is replaced in one step, since a daemon may be
# starting workers meanwhile.
install-programs: all
	$(if $(filter-out /%,$(firstword $(PREFIX))),$(error PREFIX must begin with /; for ~ use $$HOME))
	install -d "$(DESTDIR)$(LIBEXECDIR)" "$(DESTDIR)$(BINDIR)"
	set -e; for name in $(PROGRAMS); do \
		install $(BUILD)/$$name "$(DESTDIR)$(LIBEXECDIR)/$$name.new"; \
		mv -f "$(DESTDIR)$(LIBEXECDIR)/$$name.new" "$(DESTDIR)$(LIBEXECDIR)/$$name"; \
	done
	set -e; for name in $(COMMANDS); do \
		ln -sfr "$(DESTDIR)$(LIBEXECDIR)/$$name" "$(DESTDIR)$(BINDIR)/"; \
	done

# $(call install_units,from,to)
install_units = set -e; install -d "$(DESTDIR)$(2)"; for name in $(UNITS); do \
	sed -E 's|/usr/bin/([a-z]+)|"$(BINDIR)/\1"|' $(1)/$$name >"$(DESTDIR)$(2)/$$name"; \
	chmod 644 "$(DESTDIR)$(2)/$$name"; done

install-units:
	$(call install_units,systemd/system,$(SYSTEM_UNIT_DIR))
	$(call install_units,systemd/user,$(USER_UNIT_DIR))

install-data: man
	set -e; for name in $(PAGES); do \
		install -Dm644 -t "$(DESTDIR)$(MANDIR)/man$${name##*.}" $(BUILD)/man/$$name; \
	done
	install -Dm644 client/completion/poolctl.bash "$(DESTDIR)$(BASH_DIR)/poolctl"
	install -Dm644 client/completion/poolctl.zsh "$(DESTDIR)$(ZSH_DIR)/_poolctl"
	install -Dm644 -t "$(DESTDIR)$(FISH_DIR)" client/completion/poolctl.fish
	install -Dm644 -t "$(DESTDIR)$(DATADIR)/poold" config/poold.schema.json config/alerts.yml
	install -Dm644 -t "$(DESTDIR)$(DOCDIR)" docs/*.md docs/*.svg
	install -Dm644 -t "$(DESTDIR)$(DOCDIR)/examples" config/*.yaml
	sed -i '1s|=/usr/share/|=$(DATADIR)/|' "$(DESTDIR)$(DOCDIR)"/examples/*.yaml

# $(call remove,folder,names)
remove = $(RM) $(foreach name,$(2),"$(DESTDIR)$(1)/$(name)")

uninstall:
	$(call remove,$(BINDIR),$(COMMANDS))
	$(call remove,$(LIBEXECDIR),$(PROGRAMS))
	$(call remove,$(SYSTEM_UNIT_DIR),$(UNITS))
	$(call remove,$(USER_UNIT_DIR),$(UNITS))
	$(call remove,$(MANDIR),$(foreach name,$(PAGES),man$(subst .,,$(suffix $(name)))/$(name)))
	$(call remove,$(BASH_DIR),poolctl)
	$(call remove,$(ZSH_DIR),_poolctl)
	$(call remove,$(FISH_DIR),poolctl.fish)
	$(call remove,$(DATADIR)/poold,poold.schema.json alerts.yml)
	$(call remove,$(DOCDIR),$(notdir $(wildcard docs/*.md docs/*.svg)))
	$(call remove,$(DOCDIR)/examples,$(notdir $(wildcard config/*.yaml)))
	for folder in "$(LIBEXECDIR)" "$(DATADIR)/poold" "$(DOCDIR)/examples" "$(DOCDIR)"; do \
		[ ! -d "$(DESTDIR)$$folder" ] || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$$folder"; \
	done

dist: | packages
	@mkdir -p $(BUILD)
	git archive --prefix=poold-$(VERSION)/ -o $(BUILD)/poold-$(VERSION).tar.gz HEAD

# From a copy, since dpkg-buildpackage writes into its source tree and beside it.
deb: | packages
	$(RM) -r $(BUILD)/deb
	mkdir -p $(BUILD)/deb/source
	cp -a Makefile client common config daemon debian docs mk systemd tests $(BUILD)/deb/source
	cd $(BUILD)/deb/source && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage -b --no-sign
	$(RM) -r $(BUILD)/deb/source

.PHONY: man schema install install-programs install-units install-data uninstall dist deb
.DELETE_ON_ERROR:
