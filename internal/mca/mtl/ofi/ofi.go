// Package ofi is the mtl on libfabric's reliable tagged endpoints: EFA, Slingshot, Omni-Path. It
// needs cgo and the build tag ofi, and loads the library only for such a device or when asked.
package ofi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

var (
	priority = &param.Param{
		Name: "mtl_ofi_priority", Type: param.Int, Default: "25", Min: -1 << 20, Max: 1 << 20, Level: param.DevAll,
		Help: "The priority of ofi among the mtl components, and of cm with it among the pml components.",
	}
	include = &param.Param{
		Name: "mtl_ofi_provider_include", Type: param.String, Level: param.UserBasic,
		Help: "The libfabric providers to try, in order, separated by commas. It overrides mtl_ofi_provider_exclude.",
	}
	exclude = &param.Param{
		Name: "mtl_ofi_provider_exclude", Type: param.String, Default: "shm,sm2,sockets,tcp,udp,rstream,usnic,net", Level: param.UserBasic,
		Help: "The libfabric providers to leave out, separated by commas.",
	}
)

// Component describes the mtl.
var Component = mtl.NewComponent("ofi", open, priority, include, exclude)

func open(env mtl.Env) (offer param.Offer[mtl.Module], err error) {
	if errAbsent != nil {
		return offer, errAbsent
	}
	providers, excluded := param.List(strings.ToLower(env.Params.Text(include))), ""
	if len(providers) == 0 {
		if !env.Asked && !mtl.Present("/sys/bus/pci/drivers/efa/*:*", "/sys/class/cxi/*", "/sys/class/infiniband/hfi1*") {
			return offer, errors.New("there is no EFA, Slingshot or Omni-Path device, and mtl_ofi_provider_include is empty")
		}
		providers, excluded = []string{""}, strings.Join(param.List(strings.ToLower(env.Params.Text(exclude))), ",")
	}
	var reasons []string
	for _, provider := range providers {
		offer.Module, err = openProvider(env, provider, excluded)
		if err == nil {
			offer.Priority = env.Params.Int(priority)
			return offer, nil
		}
		reasons = append(reasons, err.Error())
	}
	return offer, errors.New(strings.Join(reasons, "; "))
}

func openProvider(env mtl.Env, provider, excluded string) (mtl.Module, error) {
	m, err := openEndpoint(env, provider, excluded)
	switch {
	case err != nil && provider == "":
		return nil, fmt.Errorf("%w (mtl_ofi_provider_exclude is %s)", err, excluded)
	case err != nil:
		return nil, fmt.Errorf("provider %s: %w", provider, err)
	case m.Properties().Name != "ofi (shm)":
		return m, nil
	case !env.Job.OneHost():
		m.Close()
		return nil, errors.New("provider shm cannot reach the job's other hosts")
	}
	// In libfabric 1.17 it cannot peek, and stalls once 1024 messages wait for their receives.
	return shared{mtl.MatchInSoftware(m, env.Rank), env.Job.Size}, nil
}

// shared is an endpoint of the shm provider, whose address names a file of 16 MiB.
type shared struct {
	mtl.Module
	ranks int
}

func (s shared) Properties() mtl.Properties {
	p := s.Module.Properties()
	p.Start = s.start
	return p
}

// greeting is a tag that no other message has.
const greeting = math.MaxUint64

// start removes the file, so that no end of the job leaves it behind. A peer may map it only for
// its first message, so every rank greets every other first.
func (s shared) start() error {
	name, _, _ := strings.Cut(string(s.Properties().Address), "\x00")
	defer os.Remove(filepath.Join("/dev/shm", filepath.Base(name)))
	for rank := range s.ranks {
		if err := cmp.Or(s.Connect(rank), s.Receive(mtl.Pattern{Tag: greeting}, nil, mtl.ID(rank))); err != nil {
			return err
		}
	}
	events := make([]mtl.Event, s.ranks)
	for sent, heard := 0, 0; sent < s.ranks || heard < s.ranks; time.Sleep(20 * time.Microsecond) {
		for sent < s.ranks && s.Inject(sent, greeting, nil) {
			sent++
		}
		n, err := s.Poll(events)
		if err != nil {
			return err
		}
		heard += n
	}
	return nil
}
