package profile

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/version"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

// timeline writes the Trace Event Format of Chrome, an event to a line. Calls and arrows,
// of which there may be millions, are formatted without fmt or json.
type timeline struct {
	*Profile
	out  *bufio.Writer
	line []byte

	// The process that is being written.
	rank  *process
	names []string // in JSON
	first int      // its first thread's number; no two threads of a file share one, nor any with a process
	noted bool     // it has a track for what the recording itself did
}

func quoted(value any) string {
	text, _ := json.Marshal(value) // strings, and lists and maps of them, cannot fail
	return string(text)
}

func (p *Profile) writeTimeline(out *bufio.Writer) error {
	about := map[string]any{"writer": "Covey " + version.Number, "command": p.Command, "failure": p.failure, "warnings": append([]string{}, p.notes...)}
	fmt.Fprintf(out, `{"traceEvents":[`+"\n"+`{"ph":"M","name":"process_sort_index","pid":0,"args":{"sort_index":0}}`)
	t := timeline{Profile: p, out: out, first: len(p.ordered)}
	for _, r := range p.ordered {
		t.begin(r)
		if err := p.walk(r, t.event, t.arrow); err != nil {
			return err
		}
		t.first += r.Threads + 1
	}
	_, err := fmt.Fprintf(out, "\n],\n\"displayTimeUnit\":\"ns\",\n\"otherData\":%s}\n", quoted(about))
	return err
}

func (t *timeline) begin(r *process) {
	t.rank, t.names, t.noted = r, nil, false
	for _, name := range r.Names {
		t.names = append(t.names, quoted(observe.Title(name)))
	}
	t.describe("process_name", 0, "name", r.label+" on "+t.Hosts[r.host])
	if r.index > 0 {
		t.describe("process_sort_index", 0, "sort_index", r.index)
	}
	for thread := range r.Threads {
		t.describe("thread_name", thread, "name", fmt.Sprint("thread ", thread))
	}
}

func (t *timeline) describe(what string, thread int, key string, value any) {
	fmt.Fprintf(t.out, ",\n"+`{"ph":"M","name":%q,"pid":%d,"tid":%d,"args":{%q:%s}}`, what, t.rank.index, t.first+thread, key, quoted(value))
}

func (t *timeline) text(s string) { t.line = append(t.line, s...) }

func (t *timeline) number(key string, n int64) {
	t.line = strconv.AppendInt(append(t.line, key...), n, 10)
}

// micros writes nanoseconds in the format's unit.
func (t *timeline) micros(key string, ns int64) {
	ns = max(ns, 0)
	t.number(key, ns/1000)
	t.line = append(t.line, '.', '0'+byte(ns/100%10), '0'+byte(ns/10%10), '0'+byte(ns%10))
}

func (t *timeline) open(head, name string, thread int32, time int64) {
	t.line = append(t.line[:0], head...)
	t.text(name)
	t.number(`,"pid":`, int64(t.rank.index))
	t.number(`,"tid":`, int64(t.first)+int64(thread))
	t.micros(`,"ts":`, time)
}

func (t *timeline) close(tail string) {
	t.text(tail)
	_, _ = t.out.Write(t.line) // the flush reports an error
}

func (t *timeline) slice(name string, thread int32, r *trace.Record) {
	begin := t.time(t.rank, r.A)
	t.open(",\n"+`{"ph":"X","name":`, name, thread, begin)
	t.micros(`,"dur":`, t.time(t.rank, r.B)-begin)
}

func (t *timeline) event(r *trace.Record, messages []trace.Record) {
	switch r.Kind {
	case trace.Stall:
		t.slice(`"waiting for mpirun to take the record"`, t.ownTrack(), r)
		t.close("}")
	case trace.Gap:
		t.slice(`"calls left out; see trace_max_events"`, t.ownTrack(), r)
		t.number(`,"args":{"calls":`, r.C)
		t.close("}}")
	default:
		t.slice(t.names[r.Name], r.Thread, r)
		t.arguments(r, messages)
		t.close("}")
	}
}

func (t *timeline) ownTrack() int32 {
	if !t.noted {
		t.noted = true
		t.describe("thread_name", t.rank.Threads, "name", "recording")
	}
	return int32(t.rank.Threads)
}

func (t *timeline) arguments(call *trace.Record, messages []trace.Record) {
	t.text(`,"args":`)
	start := len(t.line)
	if call.Kind == trace.Unfinished {
		t.text(`,"unfinished":true`)
	}
	if call.C > 1 {
		t.number(`,"calls":`, call.C)
	}
	if len(messages) == 1 {
		t.envelope(&messages[0])
	} else if len(messages) > 1 {
		t.number(`,"messages":`, int64(len(messages)))
	}
	var bytes int64
	for i := range messages {
		bytes += messages[i].Message().Bytes
	}
	if len(messages) > 0 {
		t.number(`,"bytes":`, bytes)
	}
	if len(t.line) == start {
		t.line = t.line[:start-len(`,"args":`)]
		return
	}
	t.line[start] = '{'
	t.text("}")
}

func (t *timeline) envelope(r *trace.Record) {
	m, key := r.Message(), `,"to":`
	if r.Kind == trace.Received {
		key = `,"from":`
	}
	if peer := t.processes[t.rank.Peers[m.Peer].Proc]; peer != nil { // else another mpirun runs it
		t.number(key, int64(peer.index))
	}
	t.number(`,"tag":`, int64(m.Tag))
}

func (t *timeline) arrow(e arrowEnd) {
	head := ",\n" + `{"ph":"s","cat":"mpi","name":`
	if e.head {
		head = ",\n" + `{"ph":"f","bp":"e","cat":"mpi","name":`
	}
	t.open(head, `"message"`, e.thread, t.time(t.rank, e.time))
	t.text(`,"id":"0x`)
	t.line = strconv.AppendUint(t.line, e.id, 16)
	t.close(`"}`)
}
