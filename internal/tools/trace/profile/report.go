package profile

import (
	"bufio"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/version"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

//go:embed page.html page.css page.js
var page embed.FS

// maxRows is the most rows of a chart. In a larger job each stands for several ranks.
const maxRows = 256

// report is the data that the page draws. Times are in nanoseconds.
type report struct {
	Command, Failure, Version string
	Notes                     []string
	Ranks, Hosts              int
	Wall                      int64
	Total, Busy, Stalled      int64  // added over the ranks
	Outside                   spread // of the time that ranks spend outside MPI
	Calls                     []*callTotal
	Sites                     []*siteTotal // the costliest
	Rows                      []row
	Sizes                     [trace.Classes][]trace.Volume
	Transports                []string
	// Links hold the rows of sender and receiver, the transport, the class, messages and bytes.
	Links [][6]int64
}

// spread says how a time varies between ranks.
type spread struct {
	Least, Most     int64
	LeastAt, MostAt string
}

func (s *spread) add(r *process, time int64) {
	if s.LeastAt == "" || time < s.Least {
		s.Least, s.LeastAt = time, r.label
	}
	if s.MostAt == "" || time > s.Most {
		s.Most, s.MostAt = time, r.label
	}
}

type callTotal struct {
	Name string
	trace.Timing
	spread
}

type siteTotal struct {
	trace.Site
	Ranks int
}

// maxSites is how many call sites the page lists.
const maxSites = 20

func (p *Profile) siteTotals() []*siteTotal {
	totals := map[[2]string]*siteTotal{}
	counted := map[*siteTotal]*process{} // one line may have several return addresses
	for _, r := range p.ordered {
		for _, s := range r.Sites {
			key := [2]string{observe.Title(s.Call), s.Where}
			total := cmp.Or(totals[key], &siteTotal{Site: trace.Site{Call: key[0], Where: key[1]}})
			total.Add(s.Timing)
			if counted[total] != r {
				total.Ranks++
			}
			totals[key], counted[total] = total, r
		}
	}
	sorted := slices.SortedFunc(maps.Values(totals), func(a, b *siteTotal) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Where+a.Call, b.Where+b.Call))
	})
	return sorted[:min(len(sorted), maxSites)]
}

// row adds up one rank or several in a row.
type row struct {
	Label, Host string
	Ranks       int // that left a record
	Total, Busy int64
	Calls       []int64  // in the order of the report's
	Unfinished  []string `json:",omitempty"`
}

func (p *Profile) writeReport(out *bufio.Writer) error {
	data, err := json.Marshal(p.report()) // it escapes whatever could end a script
	if err != nil {
		return err
	}
	file := func(name string) string {
		text, _ := page.ReadFile(name) // they are built in
		return string(text)
	}
	_, err = strings.NewReplacer("/*style*/", file("page.css"), "/*script*/", file("page.js"), "/*data*/", string(data)).WriteString(out, file("page.html"))
	return err
}

func (p *Profile) report() *report {
	t := &report{Command: p.Command, Failure: p.failure, Version: version.Number, Notes: p.notes}
	hosts, timings := map[int]bool{}, map[*process]map[string]trace.Timing{}
	for _, r := range p.ordered {
		if r.Begin == 0 {
			continue
		}
		hosts[r.host], timings[r] = true, timingsOf(r)
		t.Ranks, t.Wall = t.Ranks+1, max(t.Wall, p.time(r, r.End))
		t.Total, t.Busy, t.Stalled = t.Total+r.End-r.Begin, t.Busy+r.Busy, t.Stalled+r.Stalled
		t.Outside.add(r, r.End-r.Begin-r.Busy)
		t.addSizes(r)
	}
	t.Hosts, t.Calls, t.Sites = len(hosts), p.callTotals(timings), p.siteTotals()
	each := max(1, (len(p.ordered)+maxRows-1)/maxRows)
	for ranks := range slices.Chunk(p.ordered, each) {
		t.Rows = append(t.Rows, p.row(ranks, t.Calls, timings))
	}
	t.Transports, t.Links = p.links(each)
	return t
}

func timingsOf(r *process) map[string]trace.Timing {
	timings := map[string]trace.Timing{}
	for name, timing := range r.Calls {
		if timing.Count > 0 {
			timings[observe.Title(r.Names[name])] = timing
		}
	}
	return timings
}

func (t *report) addSizes(r *process) {
	for class, volumes := range r.Sizes {
		sizes := &t.Sizes[class]
		*sizes = append(*sizes, make([]trace.Volume, max(0, len(volumes)-len(*sizes)))...)
		for bits, volume := range volumes {
			(*sizes)[bits].Add(volume)
		}
	}
}

// callTotals returns the calls that any rank made, the costliest first.
func (p *Profile) callTotals(timings map[*process]map[string]trace.Timing) []*callTotal {
	totals := map[string]*callTotal{}
	for _, byName := range timings {
		for name, timing := range byName {
			if totals[name] == nil {
				totals[name] = &callTotal{Name: name}
			}
			totals[name].Add(timing)
		}
	}
	for _, r := range p.ordered {
		for name, total := range totals {
			if r.Begin != 0 {
				total.add(r, timings[r][name].Total)
			}
		}
	}
	return slices.SortedFunc(maps.Values(totals), func(a, b *callTotal) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name))
	})
}

func (p *Profile) row(ranks []*process, calls []*callTotal, timings map[*process]map[string]trace.Timing) row {
	first, last := ranks[0], ranks[len(ranks)-1]
	w := row{Label: first.label, Host: p.Hosts[first.host], Calls: make([]int64, len(calls))}
	if last != first {
		w.Label = fmt.Sprintf("%s–%d", first.label, last.proc.Rank)
	}
	for _, r := range ranks {
		if r.host != first.host {
			w.Host = "several hosts"
		}
		if r.Begin == 0 {
			continue
		}
		w.Ranks, w.Total, w.Busy = w.Ranks+1, w.Total+r.End-r.Begin, w.Busy+r.Busy
		for i, call := range calls {
			w.Calls[i] += timings[r][call.Name].Total
		}
		for _, name := range r.Unfinished {
			w.Unfinished = append(w.Unfinished, observe.Title(r.Names[name]))
		}
	}
	slices.Sort(w.Unfinished)
	w.Unfinished = slices.Compact(w.Unfinished)
	return w
}

// links adds up the traffic between rows of so many ranks each.
func (p *Profile) links(each int) (transports []string, links [][6]int64) {
	volumes := map[[4]int64]trace.Volume{}
	for _, r := range p.ordered {
		for _, peer := range r.Peers {
			other := p.processes[peer.Proc]
			if other == nil { // another mpirun runs it
				continue
			}
			for _, l := range peer.Links {
				name := cmp.Or(r.Names[l.Transport], "unknown")
				if !slices.Contains(transports, name) {
					transports = append(transports, name)
				}
				key := [4]int64{int64(r.index / each), int64(other.index / each), int64(slices.Index(transports, name)), int64(l.Class)}
				if l.Fetched {
					key[0], key[1] = key[1], key[0]
				}
				l.Add(volumes[key])
				volumes[key] = l.Volume
			}
		}
	}
	for key, v := range volumes {
		links = append(links, [6]int64{key[0], key[1], key[2], key[3], v.Messages, v.Bytes})
	}
	slices.SortFunc(links, func(a, b [6]int64) int { return slices.Compare(a[:], b[:]) })
	return transports, links
}
