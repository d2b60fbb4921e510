//go:build linux && !portable

// Package mcatest has the conformance suites of components. Each runs ranks as goroutines of the test's
// process, and knows its component by name:
//
//	func TestConformance(t *testing.T) { mcatest.BTL(t, "mine") }
//
// Params are MCA parameters as NAME=VALUE. To check a component that is written in C, give its folder as
// "mca_base_component_path=FOLDER", and run go test with -tags dlopen.
package mcatest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

// BTL checks a transport against the contract of package btl, and then runs MPI's messages over it.
func BTL(t *testing.T, name string, params ...string) {
	all := components.Load(localjob.Environ(params))
	btltest.RunExternal(t, find(t, all, all.BTL, name), params...)
	messages(t, all, slices.Concat(params, []string{"pml=ob1", "btl=self," + name}))
}

func find[C param.Described](t *testing.T, all core.Components, list []C, name string) C {
	t.Helper()
	i := slices.IndexFunc(list, func(c C) bool { return c.Describe().Name == name })
	if i < 0 {
		t.Fatalf("no component is named %s: import its package, or set mca_base_component_path\n%s", name, strings.Join(all.Skipped, "\n"))
	}
	return list[i]
}

// watch ends a test that hangs. It panics, to show where every goroutine stands.
func watch(t *testing.T) {
	hang := time.AfterFunc(testenv.Limit, func() { panic(t.Name() + " hangs") })
	t.Cleanup(func() { hang.Stop() })
}

func job(t *testing.T, ranks int, all core.Components, params []string, f func(world *mpi.Comm) error) {
	t.Helper()
	err := localjob.Run(ranks, all, params, func(rank *core.Instance) error { return f(goapi.Wrap[mpi.Comm](rank.World())) })
	if err != nil {
		t.Fatalf("on %d ranks: %v", ranks, err)
	}
}

// content returns bytes that depend on a seed and on their place.
func content(seed, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(uint32(seed*7919+i) * 2654435761 >> 24)
	}
	return b
}

// sizes lie on both sides of the limits that transports tend to have.
var sizes = []int{0, 1, 8, 100, 1023, 1024, 1025, 4096, 8192, 8193, 40_000, 65_536, 65_537, 300_001}

func messages(t *testing.T, all core.Components, params []string) {
	for name, f := range map[string]func(*mpi.Comm) error{"EveryRankSendsToEveryOther": exchange, "ShortMessagesMayPileUp": pileUp} {
		t.Run("MPI/"+name, func(t *testing.T) {
			watch(t)
			job(t, 3, all, params, f)
		})
	}
}

// exchange starts all its sends before any receive, and alternates between the standard mode and the synchronous.
func exchange(world *mpi.Comm) error {
	var sends []mpi.Request
	for tag, size := range sizes {
		for to := range world.Size() {
			start := mpi.Isend[byte]
			if tag%2 == 1 {
				start = mpi.Issend[byte]
			}
			send, err := start(world, content(world.Rank()+tag, size), to, tag)
			if err != nil {
				return err
			}
			sends = append(sends, send)
		}
	}
	next := make([]int, world.Size())
	for range sends {
		got, status, err := mpi.RecvNew[byte](world, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		tag := next[status.Source]
		if status.Tag != tag || !bytes.Equal(got, content(status.Source+tag, sizes[tag])) {
			return fmt.Errorf("message %d from rank %d has the tag %d, and %d bytes that should be %d others",
				tag, status.Source, status.Tag, len(got), sizes[tag])
		}
		next[status.Source]++
	}
	return mpi.WaitAll(sends...)
}

// pileUp has rank 0 receive each peer's last message first.
func pileUp(world *mpi.Comm) error {
	const count = 300
	if world.Rank() != 0 {
		for tag := range count {
			if err := mpi.Send(world, content(tag, tag), 0, tag); err != nil {
				return err
			}
		}
		return nil
	}
	for from := 1; from < world.Size(); from++ {
		for tag := count - 1; tag >= 0; tag-- {
			got := make([]byte, tag)
			if _, err := mpi.Recv(world, got, from, tag); err != nil {
				return err
			}
			if !bytes.Equal(got, content(tag, tag)) {
				return fmt.Errorf("message %d from rank %d has the wrong bytes", tag, from)
			}
		}
	}
	return nil
}
