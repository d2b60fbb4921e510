package mpicc_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/covey-mpi/covey/cmd/covey/internal/mpicc"
)

func wrapper(language mpicc.Language) func() {
	return command(func(args []string, prefix string) error { return mpicc.Main(args, language, prefix) })
}

func command(main func(args []string, prefix string) error) func() {
	return func() {
		if err := main(os.Args[1:], os.Getenv("PREFIX")); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"mpicc": wrapper(mpicc.C), "mpicxx": wrapper(mpicc.CXX), "mpifort": wrapper(mpicc.Fortran), "mpijavac": command(mpicc.Javac),
	})
}

func TestTranscripts(t *testing.T) { testscript.Run(t, testscript.Params{Dir: "testdata"}) }
