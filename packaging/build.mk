# What an installation holds beside programs and libraries, and the packages of `make dist`.

VERSION := $(shell sed -n 's/^const Number = "\(.*\)"/\1/p' internal/base/version/version.go)
ARCH = $(shell $(GO) env GOARCH)
NFPM ?= $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
DIST = $(BUILD)/dist

PKGCONFIG = $(BUILD)/lib/pkgconfig
MAN = $(BUILD)/share/man/man1
COMPLETIONS = $(BUILD)/share/bash-completion/completions

all: $(addprefix $(PKGCONFIG)/,covey.pc ompi-c.pc ompi-cxx.pc) $(MAN)/mpiexec.1 \
	$(addprefix $(COMPLETIONS)/,mpirun mpiexec) $(BUILD)/share/zsh/site-functions/_covey \
	$(BUILD)/lib/libmpi.so $(addprefix $(BUILD)/share/covey/,env.sh env-openmpi.sh env-mpich.sh) \
	$(addprefix $(BUILD)/share/modulefiles/covey/,standard openmpi mpich) \
	$(addprefix $(BUILD)/share/doc/covey/,README.md $(wildcard docs/*.*))

# Meson asks for Open MPI's names first, and would otherwise find the system's.
$(addprefix $(PKGCONFIG)/,covey.pc ompi-c.pc ompi-cxx.pc): private PC_LIBS = -lmpi_abi
$(addprefix $(PKGCONFIG)/,covey-fort.pc ompi-fort.pc): private PC_LIBS = -lmpi_abi_fortran -lmpi_abi
$(BUILD)/bin/mpifort: | $(addprefix $(PKGCONFIG)/,covey-fort.pc ompi-fort.pc)

$(PKGCONFIG)/%.pc: packaging/covey.pc.in packaging/build.mk internal/base/version/version.go
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/; s/@LIBS@/$(PC_LIBS)/' $< >$@

# Spack and many makefiles know an MPI's library by this name.
$(BUILD)/lib/libmpi.so: | $(FRONT)
	ln -sf $(notdir $(FRONT)) $@

$(OBJ)/prefix: FORCE
	$(call record,$(call quote,$(PREFIX)))

$(BUILD)/share/covey/env.sh $(BUILD)/share/covey/env-openmpi.sh $(BUILD)/share/covey/env-mpich.sh: packaging/env.sh.in $(OBJ)/prefix
	@mkdir -p $(@D)
	@{ sed '/@PREFIX@/,$$d' $<; printf covey_prefix=; cat $(OBJ)/prefix; \
		sed '1,/@PREFIX@/d; s/@ABI@/$(or $(word 2,$(subst -, ,$(basename $(@F)))),standard)/' $<; } >$@

$(BUILD)/share/modulefiles/covey/%: packaging/modulefile.in internal/base/version/version.go
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/; s/@ABI@/$*/' $< >$@

$(MAN)/mpirun.1: $(wildcard internal/launch/*.* internal/base/version/*) | $(BUILD)/bin/covey
	@mkdir -p $(@D)
	$(BUILD)/bin/covey manual >$@

$(MAN)/mpiexec.1: | $(MAN)/mpirun.1
	ln -sf mpirun.1 $@

$(COMPLETIONS)/covey: cmd/covey/completion/covey.bash
	install -D -m 644 $< $@

$(COMPLETIONS)/mpi%: | $(COMPLETIONS)/covey
	ln -sf covey $@

$(BUILD)/share/zsh/site-functions/_covey: cmd/covey/completion/covey.zsh
	install -D -m 644 $< $@

$(BUILD)/share/doc/covey/%: %
	@install -D -m 644 $< $@

.PHONY: dist tarball deb staged
dist: tarball deb

STAGE = $(OBJ)/root

staged: all
	rm -rf $(STAGE)
	$(call copy,$(STAGE)/opt/covey)
	GO=$(GO) CGO_ENABLED=1 packaging/notices.sh -tags '$(TAGS)' >$(STAGE)/opt/covey/share/doc/covey/NOTICES
	packaging/link.sh $(STAGE)
	chmod -R u+w,go=rX,a-s $(STAGE)
	mkdir -p $(call quote,$(DIST))

tarball: staged
	tar -czf $(call quote,$(DIST)/covey-$(VERSION)-linux-$(ARCH).tar.gz) -C $(STAGE)/opt \
		--sort=name --owner=0 --group=0 --numeric-owner --transform='s/^covey/covey-$(VERSION)/S' covey

# The package needs the newest version of glibc that any of its symbols has.
deb: staged
	cd $(OBJ) && VERSION=$(VERSION) ARCH=$(ARCH) GLIBC=$$(grep -rhaoE 'GLIBC_2\.[0-9]+' root/opt/covey/lib | cut -d_ -f2 | sort -V | tail -1) \
		$(NFPM) package --config $(call quote,$(CURDIR)/packaging/nfpm.yaml) --target covey.deb
	mv $(OBJ)/covey.deb $(call quote,$(DIST)/covey_$(VERSION)_$(ARCH).deb)
