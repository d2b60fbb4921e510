# Components that are kept outside Covey's core: the header for those in C, the Go ones that
# COMPONENTS names, and Portals 4.

MCA_HEADER = internal/components/dlopen/covey_mca.h

$(BUILD)/include/covey_mca.h: $(MCA_HEADER)
	install -D -m 644 $< $@

# The checkout stays as it is: Go is given another go.mod, and a file of imports in an overlay.
ifneq ($(strip $(COMPONENTS)),)
LINKED = $(OBJ)/components
COMPONENT_FLAGS = -modfile=$(LINKED)/go.mod -overlay=$(LINKED)/overlay.json

$(OBJ)/core-ids: $(LINKED)/overlay.json

$(LINKED)/overlay.json: FORCE
	GO=$(call quote,$(GO)) libmpi/components/link.sh $(LINKED) $(foreach c,$(COMPONENTS),$(call quote,$(c)))
endif

# These two see only the installed header, as a vendor's would.
PORTALS4_LIBS ?= -lportals
PORTALS4 := $(shell $(CC) $(CPPFLAGS) -E -include portals4.h -x c /dev/null >/dev/null 2>&1 && echo btl mtl)

all: $(PORTALS4:%=$(BUILD)/lib/covey/mca_%_portals4.so)
ifeq ($(PORTALS4),)
.PHONY: no-portals4
all: no-portals4
no-portals4:
	@rm -f $(BUILD)/lib/covey/mca_*_portals4.so
	@echo "Portals 4 is left out: portals4.h is not found"
endif

$(BUILD)/lib/covey/mca_%_portals4.so: libmpi/components/portals4/%.c libmpi/components/portals4/interface.h \
		$(BUILD)/include/covey_mca.h $(OBJ)/c-flags
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -Wall -Wextra -fPIC -fvisibility=hidden -shared -I$(BUILD)/include $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $< $(PORTALS4_LIBS)
