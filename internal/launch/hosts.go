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

// hostTable numbers the hosts of a job, from mpirun's own.
type hostTable struct {
	hosts   []daemon.Host
	numbers map[string]int // by name in lower case
	slurm   []mapping.Entry
	own     []net.Addr // this host's addresses
}

func newHostTable() (*hostTable, error) {
	name, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	t := &hostTable{hosts: []daemon.Host{{Name: name}}, numbers: map[string]int{}}
	t.own, _ = net.InterfaceAddrs() // without them, the host is reached like any other
	if nodes := cmp.Or(os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST")); nodes != "" && os.Getenv("SLURM_JOB_ID") != "" {
		t.slurm, err = mapping.ParseSlurm(nodes, os.Getenv("SLURM_TASKS_PER_NODE"))
	}
	return t, err
}

// short returns a name without its domain.
func short(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

// sameName also holds where just one of two names has its domain.
func sameName(a, b string) bool {
	return strings.EqualFold(a, b) || strings.EqualFold(short(a), b) || strings.EqualFold(a, short(b))
}

// isLocal reports whether a name is that of mpirun's host. It asks no name server,
// which could be slow or out of reach.
func (t *hostTable) isLocal(name string) bool {
	address, err := netip.ParseAddr(name)
	if err != nil {
		return sameName(name, "localhost") || sameName(name, t.hosts[0].Name) || name == os.Getenv("SLURMD_NODENAME")
	}
	return address.IsLoopback() || slices.ContainsFunc(t.own, func(a net.Addr) bool {
		return strings.HasPrefix(a.String(), address.String()+"/")
	})
}

// number returns a host's number, and adds the host if it is new.
func (t *hostTable) number(e mapping.Entry) int {
	key := strings.ToLower(e.Name)
	n, known := t.numbers[key]
	if !known && !t.isLocal(e.Name) {
		n, t.hosts = len(t.hosts), append(t.hosts, daemon.Host{Name: e.Name, User: e.User})
	}
	t.numbers[key] = n
	return n
}

// pools returns the apps with the slots that each may use. One that names no hosts shares the last one's.
func (t *hostTable) pools(o *options, params *param.Registry) ([]mapping.App, error) {
	var apps []mapping.App
	var pool *mapping.Pool
	for _, a := range o.apps {
		if pool == nil || !o.policy.Rankfile && (a.hosts != nil || a.hostfile != "") {
			entries, strict, err := t.entries(a, o.policy, params)
			if err != nil {
				return nil, err
			}
			pool, err = t.pool(entries, strict, o.policy)
			if err != nil {
				return nil, err
			}
		}
		apps = append(apps, mapping.App{Ranks: a.ranks, Pool: pool})
	}
	return apps, nil
}

// entries returns an app's hosts: an allocation, narrowed by a hostfile, narrowed by a list.
// Strict says that their slots are a limit.
func (t *hostTable) entries(a *app, policy mapping.Policy, params *param.Registry) (entries []mapping.Entry, strict bool, err error) {
	entries, source, path := t.slurm, "the Slurm allocation", a.hostfile
	if !policy.Rankfile {
		path = cmp.Or(policy.File, path)
	}
	if path == "" && t.slurm == nil && params.Text(defaultHostfile) != "none" {
		path = params.Text(defaultHostfile)
	}
	if path != "" {
		inFile, err := readHostfile(path)
		if err != nil {
			return nil, false, err
		}
		entries, err = t.within(entries, source, inFile)
		if err != nil {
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
	entries, err = t.within(entries, source, listed)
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
func (t *hostTable) within(outer []mapping.Entry, source string, inner []mapping.Entry) ([]mapping.Entry, error) {
	if outer == nil {
		return inner, nil
	}
	// A name without a domain is also that of each host with it, and the reverse.
	byName, byShort := map[string]*mapping.Entry{}, map[string]*mapping.Entry{}
	for _, o := range outer {
		key := t.key(o.Name)
		if first := byName[key]; first != nil {
			first.MaxSlots += o.MaxSlots
			continue
		}
		byName[key] = &o
		byShort[short(key)] = cmp.Or(byShort[short(key)], &o)
	}
	for i, e := range inner {
		key := t.key(e.Name)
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
func (t *hostTable) key(name string) string {
	if t.isLocal(name) {
		return "localhost"
	}
	return strings.ToLower(name)
}

func (t *hostTable) pool(entries []mapping.Entry, strict bool, policy mapping.Policy) (*mapping.Pool, error) {
	pool := &mapping.Pool{Strict: strict}
	if !policy.Rankfile {
		for _, e := range entries {
			pool.Allotments = append(pool.Allotments, mapping.Allotment{Host: t.number(e), Slots: e.Slots, MaxSlots: e.MaxSlots})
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
		pool.Allotments = append(pool.Allotments, mapping.Allotment{Host: t.number(pin.Entry), Slots: 1, Cores: pin.Slot})
	}
	return pool, err
}
