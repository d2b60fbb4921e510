# Builds Covey's programs and libraries into $(BUILD), laid out as they are installed.
# Go programs need none of this: go get is enough.
#
#   make           everything
#   make c         only what builds and runs a C program
#   make install   copies everything to $(DESTDIR)$(PREFIX)
#   make dist      a tarball and a Debian package, in $(BUILD)/dist
#   make profile   records $(PGO) again, which guides the compiler in the C library
#
# COMPONENTS='FOLDER PACKAGE@VERSION' links Go components into the C library (docs/components.md).
#
# Each build.mk that it includes gives `all` more prerequisites.

# A folder of its own, where no name can hide the system's MPI.
PREFIX ?= /opt/covey
BUILD = build
GO ?= go
CFLAGS ?= -O2 -g
CUDA_HOME ?= /usr/local/cuda
export C_INCLUDE_PATH := $(C_INCLUDE_PATH)$(if $(C_INCLUDE_PATH),:)$(CUDA_HOME)/include

ifneq ($(words $(BUILD)),1)
$(error BUILD is "$(BUILD)", and make needs a name without spaces; PREFIX and the checkout's path may have them)
endif

# Each optional component has a build tag, and is built where its headers are found.
# TAGS='ofi ucx' chooses by hand.
OPTIONAL = pmix ofi ucx verbs cuda
found = $(shell $(CC) -E $(addprefix -include ,$(2)) -x c /dev/null >/dev/null 2>&1 && echo $(1))
ifeq ($(origin TAGS),undefined)
TAGS := $(strip $(shell pkg-config --exists pmix 2>/dev/null && echo pmix) \
	$(call found,ofi,rdma/fabric.h) \
	$(call found,ucx,ucp/api/ucp.h) \
	$(call found,verbs,infiniband/verbs.h rdma/rdma_cma.h) \
	$(call found,cuda,cuda.h))
endif

# docs/c-library.md says why the core needs each of these settings.
CORE_LDFLAGS = -X runtime.godebugDefault=gcshrinkstackoff=1,gcstoptheworld=2,asyncpreemptoff=1,updatemaxprocs=0 -w
GO_FLAGS = -trimpath -buildvcs=false
LAUNCHER_FLAGS = $(GO_FLAGS)
PGO = libmpi/libcovey/calls.pgo
# Waits take most of the profile's time, so the compiler's usual 99% would leave out most of the short calls.
PGO_FLAGS = -pgo=$(PGO) $(if $(filter off,$(PGO)),,-gcflags=github.com/covey-mpi/...=-d=pgoinlinecdfthreshold=99.9)
FULL_FLAGS = $(GO_FLAGS) $(PGO_FLAGS) -tags 'netgo dlopen $(TAGS)' $(COMPONENT_FLAGS)
FRONT_FLAGS = -std=gnu11 -Wall -Wextra -fPIC -fvisibility=hidden -pthread -Ilibmpi/include
# The generated functions of Fortran and of the ABIs are straight lines, which gain nothing from a slower compilation.
GENERATED_FLAGS = -O1 -g0

OBJ = $(BUILD)/obj
FRONT = $(BUILD)/lib/libmpi_abi.so.1
COMPILE = $(CC) $(FRONT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c
LINK = $(CC) -pthread $(CFLAGS) $(LDFLAGS) -shared -static-libgcc -Wl,-soname,$(@F) -Wl,-z,nodelete

# $(call objects,SOURCES) names what the C files compile to.
objects = $(patsubst %.c,$(OBJ)/%.o,$(1))
# $(call quote,TEXT) is one word for the shell.
quote = '$(subst ','\'',$(1))'
# $(call record,TEXT) is a recipe that writes its target only when the text has changed, so that
# a rule can depend on a setting.
record = @mkdir -p $(@D); printf '%s\n' $(call quote,$(1)) | cmp -s - $@ || printf '%s\n' $(call quote,$(1)) >$@

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.PHONY: all c install profile clean FORCE

all: c $(BUILD)/lib/covey-info
	@echo "Optional components included: $(or $(TAGS),none); left out: $(or $(filter-out $(TAGS),$(OPTIONAL)),none)"

c: $(addprefix $(BUILD)/bin/,covey mpirun mpiexec ompi_info mpicc mpicxx mpic++ mpiCC) \
	$(addprefix $(BUILD)/lib/,libcovey.so libmpi_abi.so) \
	$(addprefix $(BUILD)/include/,mpi.h mpi-ext.h covey_mca.h) $(BUILD)/share/covey/valgrind.supp

# Go knows what is out of date. It touches a program even when that is fresh, so a rule that needs
# one names it after a bar.
$(BUILD)/bin/covey: FORCE
	CGO_ENABLED=0 $(GO) build $(LAUNCHER_FLAGS) -o $@ ./cmd/covey

# It waits for the core, whose compiled packages it shares.
$(BUILD)/lib/covey-info: FORCE | $(BUILD)/lib/libcovey.so
	CGO_ENABLED=1 $(GO) build $(FULL_FLAGS) -buildmode=pie -ldflags -w -o $@ ./cmd/covey

# go build runs cgo again even for a fresh shared library, so go list says whether there is news.
# It asks about a pie, which has the same packages, because for a library it would write a header.
# go list ignores a profile that no go build has read yet, and all would then be compiled twice.
$(BUILD)/lib/libcovey.so: $(OBJ)/core-ids
	CGO_ENABLED=1 $(GO) build $(FULL_FLAGS) -buildmode=c-shared -ldflags '$(CORE_LDFLAGS)' -o $@ ./libmpi/libcovey
	@rm -f $(@:.so=.h)

$(OBJ)/core-ids: FORCE
	@mkdir -p $(@D)
	@$(GO) build -pgo=$(PGO) cmp
	@CGO_ENABLED=1 $(GO) list $(FULL_FLAGS) -buildmode=pie -deps -export -f '{{.BuildID}} $(CORE_LDFLAGS)' ./libmpi/libcovey >$@.new
	@cmp -s $@.new $@ || cp $@.new $@

$(BUILD)/bin/%: | $(BUILD)/bin/covey
	ln -sf covey $@

$(OBJ)/c-flags: FORCE
	$(call record,$(CC) $(FRONT_FLAGS) $(CPPFLAGS) $(CFLAGS) $(GENERATED_FLAGS) $(LDFLAGS))

$(OBJ)/tags: FORCE
	$(call record,$(TAGS))

$(OBJ)/%.o: %.c $(OBJ)/c-flags
	@mkdir -p $(@D)
	$(COMPILE) -o $@ $<

# The folder changes when a source is removed.
$(FRONT): $(call objects,$(wildcard libmpi/front/*.c)) libmpi/front
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) -ldl

$(BUILD)/lib/libmpi_abi.so: | $(FRONT)
	ln -sf $(notdir $(FRONT)) $@

$(BUILD)/include/%.h: libmpi/include/%.h
	install -D -m 644 $< $@

$(BUILD)/include/mpi-ext.h: libmpi/include/mpi-ext.h.in $(OBJ)/tags
	@mkdir -p $(@D)
	sed 's/@CUDA@/$(if $(filter cuda,$(TAGS)),1,0)/' $< >$@

$(BUILD)/share/covey/valgrind.supp: libmpi/valgrind.supp
	install -D -m 644 $< $@

# $(call copy,FOLDER) installs. Files are replaced, not overwritten, so that running jobs keep theirs.
copy = mkdir -p $(call quote,$(1)) && cp -RP --remove-destination $(addprefix $(BUILD)/,bin lib include share) $(call quote,$(1)/)

install: all
	$(call copy,$(DESTDIR)$(PREFIX))
	@echo Installed. Put $(call quote,$(PREFIX)/bin) first on your PATH.

# Programs that poll make these calls millions of times, so the profile repeats them.
POLLING_ROWS = array/testany-none-of-4 nwchem/iprobe
PROFILING = $(abspath $(BUILD))/profiling
profile:
	rm -rf $(PROFILING)
	$(MAKE) c BUILD=$(PROFILING) TAGS='profiling $(filter ucx,$(TAGS))' PGO=off
	$(PROFILING)/bin/mpicc -O2 -pthread -o $(PROFILING)/mpibench bench/mpibench.c
	$(PROFILING)/bin/mpicc -O2 -o $(PROFILING)/callcost bench/callcost.c
	cd $(PROFILING) && for direct in 0 1; do \
		for case in latency stream match halo wildcard test barrier allreduce persistent bcast alltoall fetchadd fence dup; do \
			DIRECT=$$direct bin/mpirun -n 2 ./mpibench $$case 8 >/dev/null || exit; \
		done; \
		for again in 1 2 3; do DIRECT=$$direct bin/mpirun -n 2 ./callcost >/dev/null || exit; done; \
		for again in $$(seq 40); do DIRECT=$$direct bin/mpirun -n 2 ./callcost $(POLLING_ROWS) >/dev/null || exit; done; \
	done
ifneq ($(filter ucx,$(TAGS)),)
	cd $(PROFILING) && for case in latency stream match halo; do for direct in 0 1 1; do \
		UCX_TLS=self,sm DIRECT=$$direct bin/mpirun --mca pml ucx -n 2 ./mpibench $$case 8 >/dev/null || exit; \
	done; done
endif
	$(GO) tool pprof -proto -symbolize=none -output $(PGO) $(PROFILING)/*.prof

clean:
	rm -rf $(BUILD)

include libmpi/components/build.mk libmpi/fortran/build.mk libmpi/java/build.mk packaging/build.mk libmpi/abi/build.mk
-include $(shell find $(OBJ) -name '*.d' 2>/dev/null)
