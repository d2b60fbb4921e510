package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
)

// roster numbers the hosts of a job, from mpirun's own.
type roster struct {
	hosts   []daemon.Host
	numbers map[string]int // by name in lower case
	slurm   []mapping.Entry
	own     []net.Addr // this host's addresses
}

func newRoster() (*roster, error) {
	name, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	r := &roster{hosts: []daemon.Host{{Name: name}}, numbers: map[string]int{}}
	r.own, _ = net.InterfaceAddrs() // without them, the host is reached like any other
	if nodes := cmp.Or(os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST")); nodes != "" && os.Getenv("SLURM_JOB_ID") != "" {
		r.slurm, err = mapping.ParseSlurm(nodes, os.Getenv("SLURM_TASKS_PER_NODE"))
	}
	return r, err
}

func short(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

// sameName also holds where just one of two names has its domain.
func sameName(a, b string) bool {
	return strings.EqualFold(a, b) || strings.EqualFold(short(a), b) || strings.EqualFold(a, short(b))
}

// isLocal asks no name server, which could be slow or out of reach.
func (r *roster) isLocal(name string) bool {
	address, err := netip.ParseAddr(name)
	if err != nil {
		return sameName(name, "localhost") || sameName(name, r.hosts[0].Name) || name == os.Getenv("SLURMD_NODENAME")
	}
	return address.IsLoopback() || slices.ContainsFunc(r.own, func(a net.Addr) bool {
		return strings.HasPrefix(a.String(), address.String()+"/")
	})
}

func (r *roster) number(e mapping.Entry) int {
	key := strings.ToLower(e.Name)
	n, known := r.numbers[key]
	if !known && !r.isLocal(e.Name) {
		n, r.hosts = len(r.hosts), append(r.hosts, daemon.Host{Name: e.Name, User: e.User})
	}
	r.numbers[key] = n
	return n
}

// pools returns the apps with the room that each may use. One that names no hosts shares the last one's.
func (r *roster) pools(o *options, params *param.Registry) ([]mapping.App, error) {
	var apps []mapping.App
	var pool *mapping.Pool
	for _, a := range o.apps {
		if pool == nil || !o.policy.Rankfile && (a.hosts != nil || a.hostfile != "") {
			entries, strict, err := r.entries(a, o.policy, params)
			if err != nil {
				return nil, err
			}
			if pool, err = r.pool(entries, strict, o.policy); err != nil {
				return nil, err
			}
		}
		apps = append(apps, mapping.App{Ranks: a.ranks, Pool: pool})
	}
	return apps, nil
}

// entries returns an app's hosts: an allocation, narrowed by a hostfile, narrowed by a list.
func (r *roster) entries(a *app, policy mapping.Policy, params *param.Registry) (entries []mapping.Entry, strict bool, err error) {
	entries, source, path := r.slurm, "the Slurm allocation", a.hostfile
	if !policy.Rankfile {
		path = cmp.Or(policy.File, path)
	}
	if path == "" && r.slurm == nil && params.Text(defaultHostfile) != "none" {
		path = params.Text(defaultHostfile)
	}
	if path != "" {
		inFile, err := readHostfile(path)
		if err != nil {
			return nil, false, err
		}
		if entries, err = r.within(entries, source, inFile); err != nil {
			return nil, false, err
		}
		source = path
	}
	if a.hosts == nil && entries == nil {
		return []mapping.Entry{{Name: "localhost"}}, false, nil
	}
	if a.hosts == nil {
		return entries, true, nil
	}
	listed := slices.Clone(a.hosts)
	for i := range listed {
		strict = strict || listed[i].Slots != 0
		listed[i].Slots = max(listed[i].Slots, 1)
	}
	entries, err = r.within(entries, source, listed)
	return entries, strict, err
}

func readHostfile(path string) ([]mapping.Entry, error) {
	lines, err := param.ReadLines(path)
	if err != nil {
		return nil, fmt.Errorf("hostfile: %w", err)
	}
	return mapping.ParseHostfile(path, lines)
}

// within checks that the inner hosts are among the outer, if any, and fills in what they leave out.
func (r *roster) within(outer []mapping.Entry, source string, inner []mapping.Entry) ([]mapping.Entry, error) {
	if outer == nil {
		return inner, nil
	}
	// A name without a domain is also that of each host with it, and the reverse.
	byName, byShort := map[string]*mapping.Entry{}, map[string]*mapping.Entry{}
	for _, o := range outer {
		key := r.key(o.Name)
		if first := byName[key]; first != nil {
			first.MaxSlots += o.MaxSlots
			continue
		}
		byName[key] = &o
		byShort[short(key)] = cmp.Or(byShort[short(key)], &o)
	}
	for i, e := range inner {
		key := r.key(e.Name)
		o := cmp.Or(byName[key], byShort[key], byName[short(key)])
		if o == nil {
			return nil, fmt.Errorf("host %s is not in %s", e.Name, source)
		}
		inner[i] = mapping.Entry{User: cmp.Or(e.User, o.User), Name: o.Name, Slots: cmp.Or(e.Slots, o.Slots), MaxSlots: cmp.Or(e.MaxSlots, o.MaxSlots)}
		o.MaxSlots = 0 // the limits of a host's entries add up
	}
	return inner, nil
}

// key is the same for all names of mpirun's host, and for all spellings of another's.
func (r *roster) key(name string) string {
	if r.isLocal(name) {
		return "localhost"
	}
	return strings.ToLower(name)
}

func (r *roster) pool(entries []mapping.Entry, strict bool, policy mapping.Policy) (*mapping.Pool, error) {
	pool := &mapping.Pool{Strict: strict}
	if !policy.Rankfile {
		for _, e := range entries {
			pool.Allotments = append(pool.Allotments, mapping.Allotment{Host: r.number(e), Slots: e.Slots, MaxSlots: e.MaxSlots})
		}
		return pool, nil
	}
	if policy.File == "" {
		return nil, errors.New("--map-by rankfile needs :file=PATH")
	}
	lines, err := param.ReadLines(policy.File)
	if err != nil {
		return nil, fmt.Errorf("rankfile: %w", err)
	}
	pins, err := mapping.ParseRankfile(policy.File, lines)
	entries = slices.CompactFunc(slices.Clone(entries), func(a, b mapping.Entry) bool { return a.Name == b.Name })
	for rank, pin := range pins {
		if pin.Name == "" {
			if pin.Relative >= len(entries) {
				return nil, fmt.Errorf("%s puts rank %d on host +n%d, and the job has %d", policy.File, rank, pin.Relative, len(entries))
			}
			pin.Entry = entries[pin.Relative]
		}
		pool.Allotments = append(pool.Allotments, mapping.Allotment{Host: r.number(pin.Entry), Slots: 1, Cores: pin.Slot})
	}
	return pool, err
}
