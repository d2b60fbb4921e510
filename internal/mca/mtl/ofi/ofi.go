// Package ofi is the mtl on libfabric's reliable tagged endpoints: EFA, Slingshot, Omni-Path. It
// needs cgo and the build tag ofi, and loads the library only for such a device or when asked.
package ofi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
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
	disableHMEM = &param.Param{
		Name: "mtl_ofi_disable_hmem", Type: param.Bool, Default: "false", Level: param.UserAll,
		Help: "Whether messages in GPU memory pass through the host's even if the provider would take them as they are.",
	}
)

// Component describes the mtl.
var Component = mtl.NewComponent("ofi", open, priority, include, exclude, disableHMEM)

// providersOf holds the providers that serve each kernel driver, best first.
var providersOf = map[string][]string{"efa": {"efa"}, "cxi": {"cxi"}, "hfi1": {"psm2", "opx"}}

func open(env mtl.Env) (offer param.Offer[mtl.Module], err error) {
	providers := param.List(strings.ToLower(env.Params.Text(include)))
	asked := env.Asked || len(providers) > 0
	if env.OneHost && !asked {
		return offer, mtl.ErrOneHost
	}
	devices, err := env.Devices(slices.Collect(maps.Keys(providersOf))...)
	// To ask for cm is to expect some mtl, and not each.
	expected := len(devices)+len(providers) > 0 || env.Params.Names(mtl.Name, "ofi")
	switch {
	case errAbsent != nil:
		return offer, mtl.Decline(errAbsent, expected)
	case len(devices) == 0 && !asked:
		return offer, cmp.Or(err, errors.New("no EFA, Slingshot or Omni-Path device is up, and mtl_ofi_provider_include is empty"))
	}
	var excluded []string
	if len(providers) == 0 {
		excluded = param.List(strings.ToLower(env.Params.Text(exclude)))
		providers = providersFor(devices, excluded)
	}
	if len(providers) == 0 && !asked {
		return offer, errors.New("mtl_ofi_provider_exclude leaves no provider for the devices")
	}
	if len(providers) == 0 {
		providers = []string{""}
	}
	var reasons []string
	for _, provider := range providers {
		offer.Module, err = openProvider(env, provider, strings.Join(excluded, ","), nearest(env, devices, provider))
		if err == nil {
			offer.Priority = env.Params.Int(priority)
			return offer, nil
		}
		reasons = append(reasons, err.Error())
	}
	return offer, mtl.Decline(errors.New(strings.Join(reasons, "; ")), expected)
}

// providersFor returns the devices' own providers. Any other that libfabric offers may run over tcp.
func providersFor(devices []mtl.Device, excluded []string) (providers []string) {
	for _, d := range devices {
		for _, provider := range providersOf[d.Driver] {
			if !slices.Contains(providers, provider) && !slices.Contains(excluded, provider) {
				providers = append(providers, provider)
			}
		}
	}
	return providers
}

// nearest names the rank's card among those of a provider, or returns "".
func nearest(env mtl.Env, devices []mtl.Device, provider string) string {
	devices = slices.DeleteFunc(slices.Clone(devices), func(d mtl.Device) bool { return !slices.Contains(providersOf[d.Driver], provider) })
	if len(devices) == 0 {
		return ""
	}
	localRank := 0
	for rank := range env.Rank {
		if env.Job.HostOf(rank) == env.Job.HostOf(env.Rank) {
			localRank++
		}
	}
	machine, _ := hwtopo.Discover() // with no processors, every card is equally near
	return mtl.Nearest(devices, machine.CPUs.IDs(), localRank).Name
}

func openProvider(env mtl.Env, provider, excluded, device string) (mtl.Module, error) {
	m, err := openEndpoint(env, provider, excluded, device)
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
