package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestThePageShowsTheseFiles(t *testing.T) {
	page, err := os.ReadFile("../../docs/go-tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)`(\\w+\\.go)`:\\s+```go\\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 || len(blocks) != strings.Count(string(page), "```go") {
		t.Errorf("only %d blocks of code follow the name of a file", len(blocks))
	}
	for _, block := range blocks {
		if file, err := os.ReadFile(block[1]); string(file) != block[2] {
			t.Errorf("the page's %s differs from the file: %v", block[1], err)
		}
	}
}

func TestItsFunctionsWork(t *testing.T) {
	t.Chdir(t.TempDir())
	mpitest.Run(t, 1, func(world *mpi.Comm) error { return profiled(world, world.Barrier) })
	if info, err := os.Stat("cpu.0.pprof"); err != nil || info.Size() == 0 {
		t.Errorf("there is no profile: %v", err)
	}
	want, _ := os.Hostname()
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		host, err := nextHost(t.Context(), world)
		if host != want {
			t.Errorf("the next host is %q", host)
		}
		return err
	})
}
