package mpicc_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/covey-mpi/covey/cmd/covey/internal/mpicc"
)

func command(language mpicc.Language) func() {
	return func() {
		if err := mpicc.Main(os.Args[1:], language, os.Getenv("PREFIX")); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"mpicc": command(mpicc.C), "mpicxx": command(mpicc.CXX), "mpifort": command(mpicc.Fortran)})
}

func TestTranscripts(t *testing.T) { testscript.Run(t, testscript.Params{Dir: "testdata"}) }
