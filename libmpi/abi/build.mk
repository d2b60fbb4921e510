# The libraries for programs built against Open MPI or MPICH. Each ABI has one, for C and Fortran, in
# a folder of its own that no loader searches. Its other names are links to it.

ABIS = openmpi mpich
openmpi_NAMES = libmpi.so.40 libmpi_mpifh.so.40 libmpi_usempi_ignore_tkr.so.40 libmpi_usempif08.so.40
mpich_NAMES = libmpi.so.12 libmpich.so.12 libmpifort.so.12 libmpichfort.so.12

ABI = $(OBJ)/abi
ABI_FLAGS = -fno-omit-frame-pointer -Ilibmpi/abi -Ilibmpi/front -I$(ABI)
ABI_SHARED = $(ABI)/adapt.o $(patsubst libmpi/front/%.c,$(ABI)/front/%.o,$(filter-out %/bindings.c,$(wildcard libmpi/front/*.c)))
# The generated functions are straight lines, which gain nothing from a slower compilation.
ABI_GEN_FLAGS = -O1 -g0

# Open MPI's mpi_f08 passes buffers by address, as mpif.h does.
openmpi_FORTRAN = $(filter-out bind_c.c,$(notdir $(wildcard libmpi/fortran/*.c))) mpif.c
mpich_FORTRAN = $(openmpi_FORTRAN) f08.c
# Both modules have these procedures of mpif.h's as their own.
F08_CALLBACKS = conversion_fn_null $(foreach kind,comm type win,$(addprefix $(kind)_,dup_fn null_copy_fn null_delete_fn))

.PHONY: abis
all: abis
abis: c $(BUILD)/lib/libcovey-redirect.so

# The generator leaves a file alone if it would not change.
$(ABI)/stamp: $(wildcard libmpi/gen/*.go libmpi/table/*) libmpi/abi/calls.c libmpi/front/bindings.c
	@mkdir -p $(ABIS:%=$(ABI)/%/include)
	$(GO) run ./libmpi/gen libmpi abi $(ABI)
	@touch $@

$(ABI)/standard.h $(foreach abi,$(ABIS),$(addprefix $(ABI)/$(abi)/,values.h calls.h include/mpi.h)): $(ABI)/stamp ;

$(ABI)/front/%.o: libmpi/front/%.c $(ABI)/standard.h $(OBJ)/c-flags
	@mkdir -p $(@D)
	$(COMPILE) $(ABI_FLAGS) -D_GNU_SOURCE= -DCOVEY_CORE='"/../../libcovey.so"' -include standard.h -o $@ $<

$(ABI)/adapt.o: libmpi/abi/adapt.c $(OBJ)/c-flags | $(ABI)/stamp
	$(COMPILE) $(ABI_FLAGS) $(ABI_GEN_FLAGS) -o $@ $<

# MPICH 4.0 had other names for the large-count procedures.
$(ABI)/mpich/f08.c: $(OBJ)/fortran/f08.c | $(ABI)/stamp
	sed -E 's/^ALIAS\((mpi_\w+)_c(_f08(ts)?)_(,.*)/& ALIAS(\1\2_large_\4/' $< >$@

define abi_rules
$(1)_LIBRARY = $(BUILD)/lib/covey/$(1)/$(firstword $($(1)_NAMES))
$(1)_LINKS = $(addprefix $(BUILD)/lib/covey/$(1)/,$(wordlist 2,99,$($(1)_NAMES)))
abis: $$($(1)_LIBRARY) $$($(1)_LINKS)

$(ABI)/$(1)/calls.o: libmpi/abi/calls.c $(ABI)/$(1)/calls.h
$(ABI)/$(1)/symbols.o: libmpi/abi/$(1)/symbols.c
$(ABI)/$(1)/calls.o $(ABI)/$(1)/symbols.o: $(ABI)/standard.h $(ABI)/$(1)/values.h $(OBJ)/c-flags
	$$(COMPILE) $(ABI_FLAGS) $(ABI_GEN_FLAGS) -Ilibmpi/abi/$(1) -I$(ABI)/$(1) -o $$@ $$(filter %.c,$$^)

$(foreach folder,libmpi/fortran libmpi/abi $(ABI)/$(1) $(OBJ)/fortran,
$(ABI)/$(1)/f-%.o: $(folder)/%.c $(ABI)/$(1)/include/mpi.h $(OBJ)/c-flags
	$$(subst -Ilibmpi/include,-I$(ABI)/$(1)/include,$$(COMPILE)) $(ABI_GEN_FLAGS) \
		-fno-omit-frame-pointer -Ilibmpi/fortran -Ilibmpi/abi/$(1) -o $$@ $$<
)

# Data stays open to interposition, because an executable takes copies of it. So does the one
# function whose address is compared.
$$($(1)_LIBRARY): $(ABI)/$(1)/calls.o $(ABI)/$(1)/symbols.o $(ABI_SHARED) $(patsubst %.c,$(ABI)/$(1)/f-%.o,modules.c $($(1)_FORTRAN))
	@mkdir -p $$(@D)
	$$(LINK) -Wl,--dynamic-list-data,--export-dynamic-symbol=mpi_conversion_fn_null_,-z,defs -o $$@ $$^ -ldl \
		$(foreach name,$(F08_CALLBACKS),-Wl,--defsym=__mpi_f08_callbacks_MOD_mpi_$(name)=mpi_$(name)_)

$$($(1)_LINKS): | $$($(1)_LIBRARY)
	ln -sf $(firstword $($(1)_NAMES)) $$@
endef
$(foreach abi,$(ABIS),$(eval $(call abi_rules,$(abi))))

comma = ,
$(BUILD)/lib/libcovey-redirect.so: $(addprefix libmpi/abi/,redirect.c linebuffer.c static_tls.c auditor.h build.mk) $(OBJ)/c-flags
	@mkdir -p $(@D)
	$(CC) $(FRONT_FLAGS) -O2 -g -shared -nostdlib -ffreestanding -fno-stack-protector -Wl,-z,defs -o $@ $(filter %.c,$^) \
		-DLIBRARIES='$(foreach abi,$(ABIS),$(foreach name,$($(abi)_NAMES),{"$(name)"$(comma) "/covey/$(abi)/$(firstword $($(abi)_NAMES))"}$(comma)))'
