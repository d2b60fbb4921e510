package test

import (
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestMakeRedoesOnlyWhatAChangeReaches(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "make", "make")
	testenv.Program(t, "cc", "gcc")
	build := t.TempDir()
	for _, c := range []struct {
		args           []string
		object, header bool
	}{
		{[]string{"TAGS=", "CFLAGS=-O0"}, true, true},
		{[]string{"TAGS=", "CFLAGS=-O0"}, false, false},
		{[]string{"TAGS=cuda", "CFLAGS=-O0"}, false, true},
		{[]string{"TAGS=cuda", "CFLAGS=-DNAME='a b'"}, true, false},
		{[]string{"TAGS=cuda", "CFLAGS=-DNAME='a b'"}, false, false},
		{[]string{"TAGS=cuda", "CFLAGS=-DNAME='a b'", "--what-if=libmpi/include/mpi.h"}, true, false},
	} {
		targets := []string{"-C", testenv.Root(t), "BUILD=" + build, build + "/obj/libmpi/front/load.o", build + "/include/mpi-ext.h"}
		out := testenv.Run(t, "make", append(targets, c.args...)...)
		if strings.Contains(out, "load.c") != c.object || strings.Contains(out, "mpi-ext.h.in") != c.header {
			t.Errorf("with %q, make printed:\n%s", c.args, out)
		}
	}
	out, err := testenv.Command(t, "make", "-C", testenv.Root(t), "clean", "BUILD="+build+"/a "+build+"/b").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "a name without spaces") {
		t.Errorf("with a space in BUILD, make printed:\n%s", out)
	}
}
