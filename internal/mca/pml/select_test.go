package pml_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/mpi"
)

// silent is a network on which nothing ever arrives. A send fails with its name.
type silent struct {
	mtl.Module
	name    string
	tagBits int
}

func (s silent) Properties() mtl.Properties {
	return mtl.Properties{Name: s.name, TagBits: s.tagBits, Descriptor: -1}
}

func (s silent) Connect(int) error           { return errors.New("through " + s.name) }
func (silent) Poll([]mtl.Event) (int, error) { return 0, nil }
func (silent) Arm() bool                     { return true }
func (silent) Close()                        {}

func (silent) Peek(mtl.Pattern, bool, mtl.ID) (mtl.Event, bool, error) {
	return mtl.Event{}, false, nil
}

// fakeMTL returns a silent component. With no priority it declines, and with a negative one it is unusable.
func fakeMTL(name string, tagBits int, priority func(rank int) int) *mtl.Component {
	return mtl.NewComponent(name, func(env mtl.Env) (offer param.Offer[mtl.Module], err error) {
		if priority(env.Rank) == 0 {
			return offer, errors.New("it has no device")
		}
		if priority(env.Rank) < 0 {
			return offer, mtl.UnusableError{Err: errors.New("its device is on fire")}
		}
		return param.Offer[mtl.Module]{Module: silent{name: name, tagBits: tagBits}, Priority: priority(env.Rank)}, nil
	})
}

func always(priority int) func(int) int { return func(int) int { return priority } }

func permutations[T any](items []T) (all [][]T) {
	if len(items) == 0 {
		return [][]T{nil}
	}
	for i, item := range items {
		for _, rest := range permutations(slices.Delete(slices.Clone(items), i, i+1)) {
			all = append(all, append(rest, item))
		}
	}
	return all
}

func TestWinnerDoesNotDependOnTheOrderOfComponents(t *testing.T) {
	for _, c := range []struct {
		ofi, ucx     int // ob1 has 20
		params, want string
	}{
		{25, 51, "", "through ucx"},
		{25, 19, "", "through ofi"},
		{25, 25, "", "through ofi"},
		{10, 19, "", "<nil>"},
		{0, 0, "", "<nil>"},
		{25, 51, "pml_ob1_priority=52", "<nil>"},
		{25, 51, "pml=ob1", "<nil>"},
		{10, 19, "pml=cm", "through ucx"},
		{25, 19, "pml=ucx", "through ucx"},
		{25, 51, "pml=^ucx", "through ofi"},
		{25, 51, "mtl=^ucx", "through ofi"},
		{25, 0, "pml=ucx", "ucx declined: it has no device"},
	} {
		all := components.All()
		mtls := []*mtl.Component{fakeMTL("ofi", 64, always(c.ofi)), fakeMTL("ucx", 64, always(c.ucx)), fakeMTL("narrow", 41, always(99))}
		for _, all.PML = range permutations(all.PML) {
			for _, all.MTL = range permutations(mtls) {
				err := localjob.Run(1, all, append(strings.Fields(c.params), "btl=self"), func(rank *core.Instance) error {
					return mpi.Send(goapi.Wrap[mpi.Comm](rank.World()), []byte{}, 0, 0)
				})
				if !strings.Contains(fmt.Sprint(err), c.want) {
					t.Fatalf("%+v gave %v", c, err)
				}
			}
		}
	}
}

func TestAnyOddRankOutIsNoticedAtTheStart(t *testing.T) {
	const ranks = 4
	for odd := range ranks {
		for _, c := range []struct {
			others, itself int
			rival          string
		}{{30, 0, "ob1"}, {0, 30, "ob1"}, {30, 0, "cm with mtl ucx"}} {
			all := components.All()
			all.MTL = []*mtl.Component{fakeMTL("ofi", 64, func(rank int) int {
				if rank == odd {
					return c.itself
				}
				return c.others
			})}
			if c.rival != "ob1" {
				all.MTL = append(all.MTL, fakeMTL("ucx", 64, always(25)))
			}
			text := fmt.Sprint(localjob.Run(ranks, all, nil, func(*core.Instance) error { return nil }))
			if !strings.Contains(text, "chose pml cm with mtl ofi") || !strings.Contains(text, "chose pml "+c.rival) {
				t.Errorf("with rank %d odd, %+v gave: %s", odd, c, text)
			}
		}
	}
}

func TestCommunicatorPastTheTagBitsIsRefused(t *testing.T) {
	all := components.All()
	all.MTL = []*mtl.Component{fakeMTL("ofi", 42, always(25))}
	err := localjob.Run(1, all, nil, func(rank *core.Instance) error {
		for range 300 {
			comm, err := goapi.Wrap[mpi.Comm](rank.Self()).Dup()
			if err == nil {
				_, _, err = comm.Iprobe(0, 0)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if !errors.Is(err, mpi.ErrComm) || !strings.Contains(err.Error(), "room for 256 communicators") {
		t.Errorf("300 communicators gave %v", err)
	}
}

func TestUnusableNetworkIsReportedOnce(t *testing.T) {
	run := func(priority func(int) int, params ...string) (string, error) {
		log, stderr := must(os.Create(filepath.Join(t.TempDir(), "log"))), os.Stderr
		defer log.Close()
		os.Stderr = log
		defer func() { os.Stderr = stderr }()
		all := components.All()
		all.MTL = []*mtl.Component{fakeMTL("ofi", 64, priority)}
		err := localjob.Run(3, all, params, func(*core.Instance) error { return nil })
		return string(must(os.ReadFile(log.Name()))), err
	}
	const reason = "mtl ofi cannot be used: its device is on fire"
	if log, err := run(always(-1)); err != nil || strings.Count(log, reason+". The job uses pml ob1") != 1 {
		t.Errorf("an unusable network gave %v, and:\n%s", err, log)
	}
	if log, err := run(always(0)); err != nil || log != "" {
		t.Errorf("an absent network gave %v, and:\n%s", err, log)
	}
	if log, err := run(always(-1), "pml=ob1"); err != nil || log != "" {
		t.Errorf("ob1 gave %v, and:\n%s", err, log)
	}
	if _, err := run(func(rank int) int { return 30 - 20*rank }, "pml_ob1_priority=1"); !strings.Contains(fmt.Sprint(err), reason) {
		t.Errorf("one rank's unusable network gave %v", err)
	}
}
