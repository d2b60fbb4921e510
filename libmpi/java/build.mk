# mpi.jar and mpijavac. They are left out if there is no JDK 22 or later.

JAVAC ?= javac
JAVA_GEN = $(OBJ)/java
# The tools run so briefly that the JVM's optimizing compiler only costs time.
JDK_FLAGS = -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC

.PHONY: java
all: java

# Asking javac itself would start a JVM at every make.
JDK := $(shell path=$$(command -v $(call quote,$(JAVAC))) && dirname "$$(dirname "$$(readlink -f "$$path")")")
JDK_VERSION := $(shell { sed -n 's/^JAVA_VERSION=//p' $(call quote,$(JDK)/release) || $(call quote,$(JAVAC)) -version; } 2>/dev/null | grep -oE '[0-9]+' | head -1)
ifneq ($(shell [ "0$(JDK_VERSION)" -ge 22 ] && echo yes),yes)
java: c
	@echo "Java is left out: $(JAVAC) is missing or is not of JDK 22 or later"
else
java: c $(BUILD)/bin/mpijavac $(BUILD)/lib/mpi.jar
endif

$(OBJ)/java-flags: FORCE
	$(call record,$(JDK) $(JAVACFLAGS))

$(BUILD)/lib/mpi.jar: $(wildcard libmpi/gen/*.go libmpi/table/* libmpi/java/mpi/*) libmpi/java/mpi $(OBJ)/java-flags
	@rm -rf $(JAVA_GEN) && mkdir -p $(JAVA_GEN) $(@D)
	$(GO) run ./libmpi/gen libmpi java $(JAVA_GEN)
	$(call quote,$(JAVAC)) $(JDK_FLAGS) --release 22 -g -proc:none $(JAVACFLAGS) -d $(JAVA_GEN)/classes $(JAVA_GEN)/*.java
	$(call quote,$(JDK)/bin/jar) $(JDK_FLAGS) --create --no-compress --file $@ -C $(JAVA_GEN)/classes mpi
