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
	own     []net.Addr     // this host's addresses
	allocation
	allocated map[string]bool // the names in it
}

func newHostTable(o *options, params *param.Registry) (*hostTable, error) {
	name, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	t := &hostTable{hosts: []daemon.Host{{Name: name}}, numbers: map[string]int{}, allocated: map[string]bool{}}
	t.own, _ = net.InterfaceAddrs() // without them, the host is reached like any other
	t.allocation, err = o.findAllocation(params)
	for _, e := range t.entries {
		t.allocated[e.Name] = true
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
		n, t.hosts = len(t.hosts), append(t.hosts, daemon.Host{Name: e.Name, User: e.User, Port: e.Port})
	}
	t.numbers[key] = n
	return n
}

// separateLocal gives the ranks of mpirun's host a daemon of their own, under the host's name in the allocation.
func (t *hostTable) separateLocal(apps []mapping.App) {
	local, number := slices.IndexFunc(t.entries, func(e mapping.Entry) bool { return t.isLocal(e.Name) }), len(t.hosts)
	for _, app := range apps {
		for i, allotment := range app.Pool.Allotments {
			if allotment.Host == 0 && local >= 0 {
				app.Pool.Allotments[i].Host = number
				t.hosts = append(t.hosts[:number], daemon.Host{Name: t.entries[local].Name})
			}
		}
	}
}

// addAllocated gives a daemon to each host of the allocation that has none but mpirun's.
func (t *hostTable) addAllocated() {
	present := map[string]bool{}
	for _, host := range t.hosts[1:] {
		present[host.Name] = true
	}
	for _, e := range t.entries {
		if !present[e.Name] {
			t.hosts = append(t.hosts, daemon.Host{Name: e.Name})
		}
	}
}

// pools returns the apps with the slots that each may use. One that names no hosts shares the last one's.
func (t *hostTable) pools(o *options, params *param.Registry) ([]mapping.App, error) {
	var apps []mapping.App
	var pool *mapping.Pool
	for _, a := range o.apps {
		if pool == nil || !o.policy.Rankfile && (a.hosts != nil || a.hostfile != "") {
			entries, strict, err := t.entriesOf(a, o.policy, params)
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

// entriesOf returns an app's hosts: an allocation, narrowed by a hostfile, narrowed by a list.
// Strict says that their slots are a limit.
func (t *hostTable) entriesOf(a *app, policy mapping.Policy, params *param.Registry) (entries []mapping.Entry, strict bool, err error) {
	// Slurm always counts the tasks that a job asked for. The others often give one host a single slot, whatever its cores.
	entries, strict = t.entries, t.scheduler == "slurm" || len(t.entries) > 1
	source, path := "the "+t.title+" allocation", a.hostfile
	// Under those others, hosts may also go by other names than the allocation's, such as node1-ib.
	exact := t.scheduler == "slurm"
	if !policy.Rankfile {
		path = cmp.Or(policy.File, path)
	}
	if path == "" && entries == nil && params.Text(defaultHostfile) != "none" {
		path = params.Text(defaultHostfile)
		if _, err := readHostfile(path); errors.Is(err, mapping.ErrNoHost) { // as the one that Open MPI installs
			path = ""
		}
	}
	if path != "" {
		inFile, err := readHostfile(path)
		if err != nil {
			return nil, false, err
		}
		entries, err = t.within(entries, source, exact, inFile)
		if err != nil {
			return nil, false, err
		}
		source, strict, exact = path, true, true
	}
	if a.hosts == nil && entries == nil {
		return []mapping.Entry{{Name: "localhost"}}, false, nil
	}
	if a.hosts == nil {
		return entries, strict, nil
	}
	listed := slices.Clone(a.hosts)
	strict = strict && listed[0].Excluded
	for i, e := range listed {
		strict = strict || e.Slots != 0 || e.AllCores
		if !e.AllCores {
			listed[i].Slots = max(e.Slots, 1)
		}
	}
	entries, err = t.within(entries, source, exact, listed)
	return entries, strict, err
}

func readHostfile(path string) ([]mapping.Entry, error) {
	lines, err := param.ReadLines(path)
	if err != nil {
		return nil, fmt.Errorf("hostfile: %w", err)
	}
	return mapping.ParseHostfile(path, lines)
}

// within returns the inner hosts, with what they leave out filled in from the outer ones, if any. If exact is
// set, each must be among those. Inner hosts that are only excluded stand for the rest of the outer.
func (t *hostTable) within(outer []mapping.Entry, source string, exact bool, inner []mapping.Entry) (entries []mapping.Entry, err error) {
	excluded := map[string]bool{}
	for _, e := range inner {
		e, err = resolveRelative(e, outer)
		if err != nil {
			return nil, err
		}
		if e.Excluded {
			excluded[t.key(e.Name)] = true
		} else {
			entries = append(entries, e)
		}
	}
	if entries == nil {
		entries = slices.Clone(outer)
	} else if outer != nil {
		err = t.fillIn(entries, outer, source, exact)
	}
	entries = slices.DeleteFunc(entries, func(e mapping.Entry) bool { return excluded[t.key(e.Name)] || excluded[short(t.key(e.Name))] })
	if len(entries) == 0 {
		return nil, errors.New("no host is left once the excluded ones are taken out")
	}
	return entries, err
}

// resolveRelative gives an entry such as +n1 the name of that host.
func resolveRelative(e mapping.Entry, hosts []mapping.Entry) (mapping.Entry, error) {
	if e.Relative == 0 {
		return e, nil
	}
	hosts = slices.CompactFunc(slices.Clone(hosts), func(a, b mapping.Entry) bool { return a.Name == b.Name })
	if e.Relative > len(hosts) {
		return e, fmt.Errorf("there is no host +n%d, since the job has %d to choose from", e.Relative-1, len(hosts))
	}
	host := hosts[e.Relative-1]
	e.Name, e.User, e.Port = host.Name, cmp.Or(e.User, host.User), cmp.Or(e.Port, host.Port)
	return e, nil
}

func (t *hostTable) fillIn(inner, outer []mapping.Entry, source string, exact bool) error {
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
		if o == nil && exact {
			return fmt.Errorf("host %s is not in %s", e.Name, source)
		}
		if o != nil {
			inner[i] = mapping.Entry{
				User: cmp.Or(e.User, o.User), Name: o.Name, Port: cmp.Or(e.Port, o.Port),
				Slots: cmp.Or(e.Slots, o.Slots), MaxSlots: cmp.Or(e.MaxSlots, o.MaxSlots),
			}
			o.MaxSlots = 0 // the limits of a host's entries add up
		}
	}
	return nil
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
	for rank, pin := range pins {
		e, err := resolveRelative(pin.Entry, entries)
		if err != nil {
			return nil, fmt.Errorf("%s: rank %d: %w", policy.File, rank, err)
		}
		pool.Allotments = append(pool.Allotments, mapping.Allotment{Host: t.number(e), Slots: 1, Cores: pin.Slot})
	}
	return pool, err
}
