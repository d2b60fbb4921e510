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
FORTRAN_INCLUDES = $(addprefix $(FORTRAN_GEN)/,$(addsuffix .inc,integers handles handles_f08 functions types comparisons interfaces interfaces_f08 interfaces_f08_plain))
# The generated procedures are straight lines, which gain nothing from a slower compilation.
FORTRAN_GEN_FLAGS = -O1 -g0

.PHONY: fortran
all: fortran

ifeq ($(shell $(FC) --version 2>/dev/null | grep -cE '^GNU Fortran \(.*\) [1-9][0-9]+\.'),0)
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
	$(COMPILE) $(FORTRAN_GEN_FLAGS) -o $@ $<

$(FORTRAN_GEN)/%.o: libmpi/fortran/%.c $(OBJ)/c-flags | $(FORTRAN_GEN)/stamp
	$(COMPILE) -o $@ $<

$(FORTRAN_GEN)/%.o: libmpi/fortran/abi/%.c $(OBJ)/c-flags | $(FORTRAN_GEN)/stamp
	$(COMPILE) -o $@ $<

$(FORTRAN_GEN)/flags: FORCE
	$(call record,$(FC) $(FFLAGS) $(shell $(FC) -dumpfullversion))

# This also writes the modules.
$(FORTRAN_GEN)/modules.o: libmpi/fortran/modules.f90 $(wildcard libmpi/fortran/*.inc) $(FORTRAN_INCLUDES) $(FORTRAN_GEN)/flags
	@mkdir -p $(BUILD)/include
	$(FC) $(FFLAGS) -cpp -fPIC -ffree-line-length-none -I$(FORTRAN_GEN) -J$(BUILD)/include -c -o $@ $<

$(BUILD)/include/mpif.h: $(FORTRAN_GEN)/integers.inc $(FORTRAN_GEN)/handles.inc libmpi/fortran/common.inc libmpi/fortran/mpif.inc $(FORTRAN_GEN)/functions.inc
	@mkdir -p $(@D)
	cat $^ >$@

$(FORTRAN_LIBRARY): $(FORTRAN_OBJECTS) $(FORTRAN_GEN)/modules.o $(FRONT)
	$(LINK) -Wl,-z,defs -Wl,-rpath,'$$ORIGIN' -o $@ $^

$(BUILD)/lib/libmpi_abi_fortran.so: | $(FORTRAN_LIBRARY)
	ln -sf $(notdir $(FORTRAN_LIBRARY)) $@
