# The Fortran library, mpif.h, the modules and mpifort. They are left out if there is no gfortran.

ifeq ($(origin FC),default)
FC = gfortran
endif
FFLAGS ?= -O2

FORTRAN_GEN = $(OBJ)/fortran
FORTRAN_LIBRARY = $(BUILD)/lib/libmpi_abi_fortran.so.1
# These C files serve any ABI, given its mpi.h and sentinels.h.
FORTRAN_SOURCES = $(wildcard libmpi/fortran/*.c) $(FORTRAN_GEN)/mpif.c $(FORTRAN_GEN)/f08.c
FORTRAN_OBJECTS = $(patsubst %.c,$(FORTRAN_GEN)/%.o,$(notdir $(FORTRAN_SOURCES)) f08_bind_c.c sentinels.c)
FORTRAN_INCLUDES = $(addprefix $(FORTRAN_GEN)/,$(addsuffix .inc,integers handles handles_f08 status functions sizeof types comparisons interfaces interfaces_f08 interfaces_f08_plain))

.PHONY: fortran
all: fortran

HAS_FORTRAN := $(filter 1,$(shell $(FC) --version 2>/dev/null | grep -cE '^GNU Fortran \(.*\) [1-9][0-9]+\.'))
ifeq ($(HAS_FORTRAN),)
fortran: c
	@echo "Fortran is left out: $(FC) is missing or is not gfortran 10 or later"
else
fortran: c $(addprefix $(BUILD)/,bin/mpifort bin/mpif90 bin/mpif77 include/mpif.h lib/libmpi_abi_fortran.so)
endif

# The generator rewrites only the files that change.
$(FORTRAN_GEN)/stamp: $(wildcard libmpi/gen/*.go libmpi/table/*) libmpi/front/bindings.c libmpi/include/mpi.h libmpi/fortran/fortran.h
	@mkdir -p $(@D)
	$(GO) run ./libmpi/gen libmpi fortran $(@D)
	@touch $@

$(FORTRAN_GEN)/mpif.c $(FORTRAN_GEN)/f08.c $(FORTRAN_GEN)/f08_bind_c.c $(FORTRAN_INCLUDES): $(FORTRAN_GEN)/stamp ;

$(FORTRAN_OBJECTS): private FRONT_FLAGS += -fno-omit-frame-pointer -Ilibmpi/fortran -Ilibmpi/fortran/abi

$(FORTRAN_GEN)/mpif.o $(FORTRAN_GEN)/f08.o $(FORTRAN_GEN)/f08_bind_c.o: %.o: %.c $(OBJ)/c-flags
	$(COMPILE) $(GENERATED_FLAGS) -o $@ $<

$(FORTRAN_GEN)/%.o: libmpi/fortran/%.c $(OBJ)/c-flags | $(FORTRAN_GEN)/stamp
	$(COMPILE) -o $@ $<

$(FORTRAN_GEN)/%.o: libmpi/fortran/abi/%.c $(OBJ)/c-flags | $(FORTRAN_GEN)/stamp
	$(COMPILE) -o $@ $<

$(FORTRAN_GEN)/flags: FORCE
	$(call record,$(FC) $(FFLAGS) $(shell $(FC) -dumpfullversion))

# $(call fortran_modules,OBJECTS,SENTINELS,INCLUDE,FLAGS) gives the rules for one ABI's mpif.h and modules. The
# first two folders have the parts that differ between ABIs. Compiling modules.o also writes the modules.
define fortran_modules
$(1)/modules.o: libmpi/fortran/modules.f90 $(wildcard libmpi/fortran/*.inc $(2)/s*.inc) $(FORTRAN_INCLUDES) $(FORTRAN_GEN)/flags \
		$(addprefix $(1)/,integers.inc handles.inc status.inc)
	@mkdir -p $(3)
	$$(FC) $$(FFLAGS) $(4) -cpp -fPIC -ffree-line-length-none -I$(1) -I$(2) -I$(FORTRAN_GEN) -J$(3) -c -o $$@ $$<

$(3)/mpif.h: $(1)/integers.inc $(1)/handles.inc libmpi/fortran/common.inc $(2)/sentinels.inc libmpi/fortran/mpif.inc $(2)/statuses.inc \
		$(FORTRAN_GEN)/functions.inc $(FORTRAN_GEN)/sizeof.inc
	@mkdir -p $$(@D)
	cat $$^ >$$@
	echo '! The extensions that Open MPI declares here are in mpif.h.' >$$(@D)/mpif-ext.h
endef
$(eval $(call fortran_modules,$(FORTRAN_GEN),libmpi/fortran/abi,$(BUILD)/include))

$(FORTRAN_LIBRARY): $(FORTRAN_OBJECTS) $(FORTRAN_GEN)/modules.o $(FRONT)
	$(LINK) -Wl,-z,defs -Wl,-rpath,'$$ORIGIN' -o $@ $^

$(BUILD)/lib/libmpi_abi_fortran.so: | $(FORTRAN_LIBRARY)
	ln -sf $(notdir $(FORTRAN_LIBRARY)) $@
