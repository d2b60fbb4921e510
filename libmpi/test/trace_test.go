package test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

type traceEvent struct {
	Ph, Name, ID string
	Pid, Tid     int
	Ts, Dur      float64
	Args         struct {
		Name          string
		To, From, Tag int
		Bytes, Calls  int
		Unfinished    bool
	}
}

func (e *traceEvent) begin() int64 { return int64(math.Round(e.Ts * 1000)) }
func (e *traceEvent) end() int64   { return e.begin() + int64(math.Round(e.Dur*1000)) }

// recording is what a job leaves with --trace and --report.
type recording struct {
	TraceEvents []*traceEvent
	OtherData   struct {
		Failure  string
		Warnings []string
	}
	tracks map[[2]int][]*traceEvent // the calls of each thread, in order
	output string
	err    error
	report struct {
		Failure    string
		Transports []string
		Links      [][6]int
		Calls      []struct {
			Name  string
			Count int
		}
		Sites []struct {
			Call, Where string
			Ranks       int
		}
	}
}

// recordJob runs mpirun, and checks that no two calls of a thread overlap.
func recordJob(t *testing.T, args ...string) *recording {
	t.Helper()
	trace, report := filepath.Join(t.TempDir(), "trace.json"), filepath.Join(t.TempDir(), "report.html")
	out, err := testenv.Command(t, tool(t, "mpirun"), append([]string{"--oversubscribe", "--trace", trace, "--report", report}, args...)...).CombinedOutput()
	r := &recording{output: string(out), err: err, tracks: map[[2]int][]*traceEvent{}}
	timeline, _ := os.ReadFile(trace)
	page, _ := os.ReadFile(report)
	_, data, _ := strings.Cut(string(page), `type="application/json">`)
	data, _, _ = strings.Cut(data, "</script>")
	if json.Unmarshal(timeline, r) != nil || json.Unmarshal([]byte(data), &r.report) != nil {
		t.Fatalf("mpirun left no valid files: %v\n%s", err, out)
	}
	for _, e := range r.TraceEvents {
		if track := [2]int{e.Pid, e.Tid}; e.Ph == "X" && strings.HasPrefix(strings.ToLower(e.Name), "mpi") {
			if calls := r.tracks[track]; len(calls) > 0 && calls[len(calls)-1].end() > e.begin() {
				t.Fatalf("%+v overlaps %+v", e, calls[len(calls)-1])
			}
			r.tracks[track] = append(r.tracks[track], e)
		}
	}
	return r
}

func (r *recording) succeeded(t *testing.T) *recording {
	t.Helper()
	if r.err != nil || strings.Contains(r.output, "mpirun") {
		t.Fatalf("%v\n%s", r.err, r.output)
	}
	return r
}

// calls returns how many calls of a name the timeline shows, in how many events, and how many the report counts.
func (r *recording) calls(name string) (shown, events, counted int) {
	for _, e := range r.TraceEvents {
		if e.Name == name {
			shown, events = shown+max(e.Args.Calls, 1), events+1
		}
	}
	for _, c := range r.report.Calls {
		if c.Name == name {
			counted = c.Count
		}
	}
	return shown, events, counted
}

// arrows returns the calls at the two ends of each arrow, which must point forward in time.
func (r *recording) arrows(t *testing.T) (pairs [][2]*traceEvent) {
	t.Helper()
	ends := map[string][]*traceEvent{}
	for _, phase := range []string{"s", "f"} {
		for _, e := range r.TraceEvents {
			if e.Ph == phase {
				ends[e.ID] = append(ends[e.ID], e)
			}
		}
	}
	around := func(e *traceEvent) *traceEvent {
		calls := r.tracks[[2]int{e.Pid, e.Tid}]
		i := sort.Search(len(calls), func(i int) bool { return calls[i].end() >= e.begin() })
		if i == len(calls) || calls[i].begin() > e.begin() {
			t.Fatalf("%+v is in no call", e)
		}
		return calls[i]
	}
	for _, pair := range ends {
		if len(pair) != 2 || pair[0].Ph == pair[1].Ph || pair[0].Ts > pair[1].Ts {
			t.Fatalf("an arrow has %d ends, from %+v to %+v", len(pair), pair[0], pair[len(pair)-1])
		}
		pairs = append(pairs, [2]*traceEvent{around(pair[0]), around(pair[1])})
	}
	return pairs
}

// traffic returns the report's links of a class, as "from>to transport", with their messages and bytes.
func (r *recording) traffic(class int) map[string][2]int {
	links := map[string][2]int{}
	for _, l := range r.report.Links {
		if l[3] == class {
			links[fmt.Sprintf("%d>%d %s", l[0], l[1], r.report.Transports[l[2]])] = [2]int{l[4], l[5]}
		}
	}
	return links
}

func checkRings(t *testing.T, r *recording, ranks int) {
	t.Helper()
	arrows, sent := r.arrows(t), 0
	for _, a := range arrows {
		send, receive := a[0], a[1]
		if send.Args.Bytes != receive.Args.Bytes || send.Args.Tag != receive.Args.Tag || send.Args.To != receive.Pid || receive.Args.From != send.Pid {
			t.Fatalf("an arrow joins %+v and %+v", send, receive)
		}
		sent += send.Args.Bytes
	}
	for _, link := range r.traffic(0) {
		sent -= link[1]
	}
	if want := ranks * 3 * 41; len(arrows) != want || sent != 0 {
		t.Errorf("there are %d arrows, not %d, and they carry %d bytes more than the report has", len(arrows), want, sent)
	}
}

func TestRecording(t *testing.T) {
	program := compile(t, "testdata/profile/traced.c")
	for name, test := range map[string]func(*testing.T, string){
		"ArrowsJoinMatchingCalls": arrowsJoinMatchingCalls, "HostsShareOneClock": hostsShareOneClock,
		"SharedMemoryTrafficCounts": sharedMemoryTrafficCounts, "EachThreadHasATrack": eachThreadHasATrack,
		"NoCallIsLostInSilence": noCallIsLostInSilence, "FailedJobShowsItsLastCalls": failedJobShowsItsLastCalls,
		"BadFileIsRefused": badFileIsRefused, "NetworksAreNamed": networksAreNamed, "CancelledSendHasNoArrow": cancelledSendHasNoArrow,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, program)
		})
	}
}

func arrowsJoinMatchingCalls(t *testing.T, program string) {
	for _, transport := range []string{"sm", "tcp"} {
		r := recordJob(t, "-n", "3", "--mca", "btl", "self,"+transport, program, "arrows").succeeded(t)
		checkRings(t, r, 3)
		if links := r.traffic(0); links["0>1 "+transport][0] != 41 || links["1>0 "+transport][0] != 82 {
			t.Errorf("the report has the traffic %v", links)
		}
		checkSite(t, r, "MPI_Finalize", "traced.c:")
	}
}

// checkSite looks for a call that all three ranks make in one place.
func checkSite(t *testing.T, r *recording, call, file string) {
	t.Helper()
	for _, s := range r.report.Sites {
		if s.Call == call && strings.HasPrefix(s.Where, file) && s.Ranks == 3 {
			return
		}
	}
	t.Errorf("%s in %s is not among the sites %v", call, file, r.report.Sites)
}

func cancelledSendHasNoArrow(t *testing.T, program string) {
	arrows := recordJob(t, "-n", "2", program, "withdrawn").succeeded(t).arrows(t)
	if len(arrows) != 1 || arrows[0][0].Name != "MPI_Send" {
		t.Errorf("there are %d arrows, or the one is from the cancelled send", len(arrows))
	}
}

func networksAreNamed(t *testing.T, program string) {
	for _, n := range networks[1:] {
		n.need(t)
		r := recordJob(t, append(strings.Fields(n.flags), "-n", "2", program, "arrows")...).succeeded(t)
		if checkRings(t, r, 2); !slices.Equal(r.report.Transports, []string{n.mtl}) {
			t.Errorf("%s is reported as %q", n.name, r.report.Transports)
		}
	}
}

// Each host's monotonic clock is hours from the others.
func hostsShareOneClock(t *testing.T, program string) {
	if exec.Command("unshare", "--time", "--fork", "true").Run() != nil {
		testenv.Missing(t, "a host with a clock of its own needs root and unshare, of the package util-linux")
	}
	agent := `sh -c 'hours=${0#n}; exec unshare --time --fork --monotonic $((hours * 3600)) sh -c "$*"'`
	r := recordJob(t, "-H", "n1:2,n2,n3", "--mca", "plm_ssh_agent", agent, "--mca", "plm_base_radix", "2", program, "arrows").succeeded(t)
	checkRings(t, r, 4)
	for _, e := range r.TraceEvents {
		if e.Ts > float64(testenv.Limit.Microseconds()) || e.Name == "process_name" && e.Pid == 2 && e.Args.Name != "rank 2 on n2" {
			t.Fatalf("the timeline has %+v", e)
		}
	}
}

func sharedMemoryTrafficCounts(t *testing.T, program string) {
	r := recordJob(t, "-n", "2", program, "direct").succeeded(t)
	if links := r.traffic(2); links["0>1 sm"] != [2]int{1, 3000} || links["1>0 sm"] != [2]int{1, 7000} {
		t.Errorf("the one-sided traffic is %v", links)
	}
	if link := r.traffic(1)["0>1 sm"]; link[0] < 1000 || link[0] > 1050 || link[1] < 40_000 || link[1] > 42_000 {
		t.Errorf("1000 reductions of 40 bytes came to %d messages and %d bytes", link[0], link[1])
	}
}

func eachThreadHasATrack(t *testing.T, program string) {
	r := recordJob(t, "-n", "2", program, "threads").succeeded(t)
	if arrows := r.arrows(t); len(r.tracks) != 8 || len(arrows) != 3000 {
		t.Errorf("there are %d tracks and %d arrows", len(r.tracks), len(arrows))
	}
}

func noCallIsLostInSilence(t *testing.T, program string) {
	r := recordJob(t, "-n", "1", program, "many").succeeded(t)
	if shown, events, counted := r.calls("MPI_Comm_test_inter"); shown != 300000 || events != shown || counted != shown {
		t.Errorf("of 300000 calls, %d are in %d events and %d in the report", shown, events, counted)
	}
	if shown, events, counted := r.calls("MPI_Iprobe"); shown != 300000 || events > shown/2 || counted != shown {
		t.Errorf("of 300000 polls, %d are in %d events and %d in the report", shown, events, counted)
	}

	r = recordJob(t, "-n", "1", "--mca", "trace_max_events", "1000", program, "many")
	shown, _, counted := r.calls("MPI_Comm_test_inter")
	polls, _, _ := r.calls("MPI_Iprobe")
	omitted, _, _ := r.calls("calls left out; see trace_max_events")
	if last, _, _ := r.calls("MPI_Finalize"); omitted < 100000 || shown+polls+omitted != 600000 || counted != 300000 || last != 1 {
		t.Errorf("a full timeline shows %d and %d calls, omits %d and ends with %d; the report has %d", shown, polls, omitted, last, counted)
	}
	if lacks := fmt.Sprintf("it lacks %d later calls", omitted); r.err != nil || !strings.Contains(r.output, lacks) || len(r.OtherData.Warnings) != 1 {
		t.Errorf("%v, with the warnings %q and %q", r.err, r.output, r.OtherData.Warnings)
	}
}

func failedJobShowsItsLastCalls(t *testing.T, program string) {
	for _, c := range []struct{ how, reason, unfinished string }{
		{"killed", "SIGKILL", "0 MPI_Sendrecv"},
		{"deadlock", "deadlock", "0 MPI_Sendrecv, 1 MPI_Barrier"},
	} {
		r := recordJob(t, "-n", "2", program, c.how)
		var unfinished []string
		for _, e := range r.TraceEvents {
			if e.Args.Unfinished {
				unfinished = append(unfinished, fmt.Sprint(e.Pid, " ", e.Name))
			}
		}
		if got := strings.Join(unfinished, ", "); got != c.unfinished {
			t.Errorf("%s: the unfinished calls are %q", c.how, got)
		}
		if c.how == "deadlock" && len(r.arrows(t)) != 1 {
			t.Error("the message of an unfinished call has no arrow")
		}
		if r.err == nil || !strings.Contains(r.OtherData.Failure, c.reason) || r.report.Failure != r.OtherData.Failure {
			t.Errorf("%s: %v, and the files give the reasons %q and %q", c.how, r.err, r.OtherData.Failure, r.report.Failure)
		}
	}
}

func badFileIsRefused(t *testing.T, program string) {
	both := filepath.Join(t.TempDir(), "both")
	for complaint, args := range map[string][]string{
		"--trace: " + program + " is a program":   {"--trace", program, "arrows"},
		`--report: "-n" is not a file's name`:     {"--report", "-n", "2", program},
		"--report: open /no/folder/x: no such":    {"--report", "/no/folder/x", program},
		"--trace and --report both name " + both:  {"--trace", both, "--report", both, program},
		"--trace: write /dev/full: no space left": {"--trace", "/dev/full", program, "nothing"},
	} {
		out, err := testenv.Command(t, tool(t, "mpirun"), slices.Concat([]string{"-n", "1"}, args)...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), complaint) {
			t.Errorf("%q: %v\n%s", args, err, out)
		}
	}
}

func TestFortranProgramIsRecorded(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran", "gfortran")
	program := filepath.Join(t.TempDir(), "traced")
	testenv.Run(t, tool(t, "mpifort"), "-o", program, "testdata/profile/traced.f90")
	r := recordJob(t, "-n", "2", program).succeeded(t)
	if shown, _, counted := r.calls("MPI_Sendrecv_replace"); shown != 2 || counted != 2 || len(r.arrows(t)) != 2 || r.traffic(0)["1>0 sm"] != [2]int{1, 12} {
		t.Errorf("the timeline has %d calls, and the report %d and the traffic %v", shown, counted, r.traffic(0))
	}
}

func TestGoProgramIsRecorded(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "rank")
	testenv.Run(t, "go", "build", "-buildvcs=false", "-o", program, "../../cmd/covey/testdata/rank")
	r := recordJob(t, "-n", "3", program).succeeded(t)
	for _, calls := range r.tracks {
		var names []string
		for _, call := range calls {
			names = append(names, call.Name)
		}
		if got := strings.Join(names, " "); got != "mpi.Init mpi.Alltoall mpi.Barrier mpi.Finalize" || len(r.tracks) != 3 {
			t.Errorf("one of %d tracks has %s", len(r.tracks), got)
		}
	}
	checkSite(t, r, "mpi.Alltoall", "main.go:")
	if link := r.traffic(1)["2>0 sm"]; link[1] != 80000 {
		t.Errorf("a block of 80000 bytes came to %d", link[1])
	}

	r = recordJob(t, "-n", "1", program, "spawn", "2", "-", program, "child").succeeded(t)
	spawned := slices.ContainsFunc(r.TraceEvents, func(e *traceEvent) bool { return e.Pid == 2 && strings.HasPrefix(e.Args.Name, "job 2 rank 1 on ") })
	if r.arrows(t); !spawned || r.traffic(1)["0>2 sm"][0] == 0 {
		t.Errorf("a spawned rank has no process, or lacks its part of the traffic %v", r.traffic(1))
	}
}
