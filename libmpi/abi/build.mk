# What Covey has for Open MPI's and MPICH's ABIs. Each gets a folder that no loader searches. It holds one
# library for C and Fortran, whose other names are links, and one for MPI-2's C++ bindings. With its bin,
# include and lib, the folder also serves as the prefix of an MPI to build against.

ABIS = openmpi mpich
openmpi_NAMES = libmpi.so.40 libmpi_mpifh.so.40 libmpi_usempi_ignore_tkr.so.40 libmpi_usempif08.so.40
openmpi_CXX_NAMES = libmpi_cxx.so.40
openmpi_MODULES = ompi ompi-c ompi-cxx ompi-fort
mpich_NAMES = libmpi.so.12 libmpich.so.12 libmpifort.so.12 libmpichfort.so.12
mpich_CXX_NAMES = libmpicxx.so.12 libmpichcxx.so.12
mpich_MODULES = mpich

ABI = $(OBJ)/abi
ABI_FLAGS = -fno-omit-frame-pointer -Ilibmpi/abi -Ilibmpi/front -I$(ABI)
ABI_FRONT = $(patsubst libmpi/front/%.c,$(ABI)/front/%.o,$(filter-out %/bindings.c,$(wildcard libmpi/front/*.c)))
ABI_FORTRAN = modules.c $(notdir $(FORTRAN_SOURCES)) f08_bind_c.c
ABI_GENERATED = values.h calls.h include/mpi.h cxx_virtuals.h cxx_methods.h fortran_handles.h integers.inc handles.inc status.inc
ABI_COMMANDS = mpicc mpicxx mpic++ mpiCC mpirun mpiexec ompi_info $(if $(HAS_FORTRAN),mpifort mpif90 mpif77)
# Both modules have these procedures of mpif.h's as their own.
F08_CALLBACKS = conversion_fn_null $(foreach kind,comm type win,$(addprefix $(kind)_,dup_fn null_copy_fn null_delete_fn))

CXXFLAGS ?= -O1
HAS_CXX := $(shell $(CXX) -E -include new -x c++ /dev/null >/dev/null 2>&1 && echo 1)

.PHONY: abis
all: abis
abis: c $(BUILD)/lib/libcovey-redirect.so
ifeq ($(HAS_CXX),)
	@echo "MPI-2's C++ bindings are left out: $(CXX) is missing"
endif

# The generator leaves a file alone if it would not change.
$(ABI)/stamp: $(wildcard libmpi/gen/*.go libmpi/table/* libmpi/abi/*/mpi.h.in libmpi/abi/*/calls.inc internal/base/version/*) \
		libmpi/abi/calls.c libmpi/front/bindings.c
	@mkdir -p $(ABIS:%=$(ABI)/%/include)
	$(GO) run ./libmpi/gen libmpi abi $(ABI)
	@touch $@

$(ABI)/standard.h $(foreach abi,$(ABIS),$(addprefix $(ABI)/$(abi)/,$(ABI_GENERATED))): $(ABI)/stamp ;

$(ABI)/front/%.o: libmpi/front/%.c $(ABI)/standard.h $(OBJ)/c-flags
	@mkdir -p $(@D)
	$(COMPILE) $(ABI_FLAGS) -D_GNU_SOURCE= -DCOVEY_CORE='"/../../libcovey.so"' -include standard.h -o $@ $<

# MPICH has other names for the profiling procedures, and 4.0 had others for the large-count ones.
$(ABI)/mpich/f08.c $(ABI)/mpich/mpif.c: $(ABI)/mpich/%.c: $(OBJ)/fortran/%.c | $(ABI)/stamp
	sed -E -e 's/^ALIAS\((mpi_\w+)_c(_f08(ts)?)_(,.*)/& ALIAS(\1\2_large_\4/' -e 's/^ALIAS\(pmpi_(\w+_f08(ts)?_)(,.*)/& ALIAS(pmpir_\1\3/' $< >$@

# $(call abi_rules,ABI,FOLDER)
define abi_rules
$(1)_LIBRARY = $(2)/$(firstword $($(1)_NAMES))
$(1)_CXX_LIBRARY = $(2)/$(firstword $($(1)_CXX_NAMES))
$(1)_ALL_NAMES = $($(1)_NAMES) $(if $(HAS_CXX),$($(1)_CXX_NAMES))
abis: $$(foreach name,$$($(1)_ALL_NAMES),$(2)/$$(name) $(2)/lib/$$(name) $(2)/lib/$$(basename $$(name))) \
	$(addprefix $(2)/,include/mpi.h include/mpi-ext.h $(if $(HAS_FORTRAN),include/mpif.h) $(ABI_COMMANDS:%=bin/%) \
		$(patsubst %,lib/pkgconfig/%.pc,mpi mpi-c mpi-cxx mpi-fort $($(1)_MODULES)))

$(ABI)/$(1)/calls.o: libmpi/abi/calls.c $(ABI)/$(1)/calls.h
$(ABI)/$(1)/symbols.o: libmpi/abi/$(1)/symbols.c
$(ABI)/$(1)/calls.o $(ABI)/$(1)/symbols.o: $(ABI)/standard.h $(ABI)/$(1)/values.h $(OBJ)/c-flags
	$$(COMPILE) $(ABI_FLAGS) $(GENERATED_FLAGS) -Ilibmpi/abi/$(1) -I$(ABI)/$(1) -o $$@ $$(filter %.c,$$^)

$(foreach folder,libmpi/fortran libmpi/abi $(ABI)/$(1) $(OBJ)/fortran,
$(ABI)/$(1)/f-%.o: $(folder)/%.c $(ABI)/$(1)/include/mpi.h $(OBJ)/c-flags
	$$(subst -Ilibmpi/include,-I$(ABI)/$(1)/include,$$(COMPILE)) $(GENERATED_FLAGS) \
		-fno-omit-frame-pointer -fno-plt -Ilibmpi/fortran -Ilibmpi/abi/$(1) -I$(ABI)/$(1) -o $$@ $$<
)

$(call fortran_modules,$(ABI)/$(1),libmpi/abi/$(1),$(2)/include,-DOWN_CONSTANTS)

# Data stays open to interposition, because an executable takes copies of it. So do the names that a
# profiler replaces, and the one function whose address is compared.
$$($(1)_LIBRARY): $(ABI)/$(1)/calls.o $(ABI)/$(1)/symbols.o $(ABI_FRONT) $(ABI_FORTRAN:%.c=$(ABI)/$(1)/f-%.o) $(if $(HAS_FORTRAN),$(ABI)/$(1)/modules.o)
	@mkdir -p $$(@D)
	$$(LINK) -Wl,--dynamic-list-data,-z,defs $(foreach name,MPI_* mpi_*_f08ts_ mpi_conversion_fn_null_,'-Wl,--export-dynamic-symbol=$(name)') \
		-o $$@ $$^ -ldl $(foreach name,$(F08_CALLBACKS),-Wl,--defsym=__mpi_f08_callbacks_MOD_mpi_$(name)=mpi_$(name)_)

$(ABI)/$(1)/cxx-%.o: libmpi/abi/cxx/%.cc $(addprefix $(ABI)/$(1)/,include/mpi.h cxx_virtuals.h cxx_methods.h)
	$$(CXX) -std=gnu++11 -Wall -Wextra -fPIC -fno-omit-frame-pointer -fvisibility=hidden -I$(ABI)/$(1)/include -I$(ABI)/$(1) \
		$$(CPPFLAGS) $$(CXXFLAGS) -MMD -MP -c -o $$@ $$<

$$($(1)_CXX_LIBRARY): $(patsubst %,$(ABI)/$(1)/cxx-%.o,methods callbacks $(1)) $$($(1)_LIBRARY)
	$$(CXX) $$(LDFLAGS) -shared -Wl,-soname,$$(@F) -Wl,-z,nodelete,-z,defs,-Bsymbolic-functions,-rpath,'$$$$ORIGIN' -o $$@ $$^ -ldl

$(addprefix $(2)/,$(wordlist 2,99,$($(1)_NAMES))): | $$($(1)_LIBRARY)
	ln -sf $$(notdir $$|) $$@
$(addprefix $(2)/,$(wordlist 2,99,$($(1)_CXX_NAMES))): | $$($(1)_CXX_LIBRARY)
	ln -sf $$(notdir $$|) $$@

$(foreach name,$($(1)_NAMES) $($(1)_CXX_NAMES),
$(2)/lib/$(name) $(2)/lib/$(basename $(name)): | $(2)/$(name)
	@mkdir -p $$(@D) && ln -sf ../$(name) $$@
)

$(2)/include/mpi.h: $(ABI)/$(1)/include/mpi.h
	install -D -m 644 $$< $$@
$(2)/include/mpi-ext.h: $(BUILD)/include/mpi-ext.h
	install -D -m 644 $$< $$@

$(2)/bin/%: packaging/command.sh.in
	@mkdir -p $$(@D) && sed 's/@COMMAND@/$$*$$(if $$(filter mpic% mpiC% mpif%,$$*), --abi=$(1))/' $$< >$$@ && chmod +x $$@

$(2)/lib/pkgconfig/%.pc: packaging/covey.pc.in internal/base/version/version.go
	@mkdir -p $$(@D) && sed 's/@VERSION@/$(VERSION)/; s/@LIBS@/-lmpi/; s/the standard ABI/the ABI $(1)/' $$< >$$@
endef
$(foreach abi,$(ABIS),$(eval $(call abi_rules,$(abi),$(BUILD)/lib/covey/$(abi))))

comma = ,
# $(call served,ABI,NAMES) gives the rows of redirect.c's table.
served = $(foreach name,$(2),{"$(name)"$(comma) "/covey/$(1)/$(firstword $(2))"}$(comma))
$(BUILD)/lib/libcovey-redirect.so: $(addprefix libmpi/abi/,redirect.c linebuffer.c static_tls.c auditor.h build.mk) $(OBJ)/c-flags
	@mkdir -p $(@D)
	$(CC) $(FRONT_FLAGS) -O2 -g -shared -nostdlib -ffreestanding -fno-stack-protector -Wl,-z,defs -o $@ $(filter %.c,$^) \
		-DLIBRARIES='$(foreach abi,$(ABIS),$(call served,$(abi),$($(abi)_NAMES)) $(if $(HAS_CXX),$(call served,$(abi),$($(abi)_CXX_NAMES))))'
