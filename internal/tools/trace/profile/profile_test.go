package profile

import (
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

const markup = `</script><img src=x onerror="document.title='run'"><!-- /*data*/ & é`

func begin(t *testing.T, config Config, hostOf []int) (*Profile, func(rank int) pmi.Proc) {
	t.Helper()
	p, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	job := pmi.NewJob(len(hostOf), false)
	job.Placement = pmi.Place(hostOf)
	p.Launched(job)
	return p, func(rank int) pmi.Proc { return pmi.Proc{Job: job.ID, Rank: uint32(rank)} }
}

func written(t *testing.T, p *Profile, failure, path string) []byte {
	t.Helper()
	if _, err := p.Write(failure); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// Hosts pass a message about at random. The launcher's links are lopsided by much more than the
// message takes, and either the clocks drift or the links' delays keep changing.
func TestMessagesArriveAfterTheyLeave(t *testing.T) {
	const hosts, hops, latency, pause = 4, 400, 1000, 10_000_000
	for seed := range uint64(10) {
		random, path := rand.New(rand.NewPCG(seed, 0)), filepath.Join(t.TempDir(), "trace")
		p, proc := begin(t, Config{Trace: path, Command: markup, Hosts: []string{"a", "b", "c", markup}}, []int{0, 1, 2, 3})
		drift := int64(seed % 2)
		reading := func(host int, time int64) int64 { return 1e9 + time + int64(host)*(1e12+drift*time/20000) }
		summary := trace.Summary{Names: []string{"", "MPI_Send", "MPI_Recv"}, Threads: 1}
		records := make([][]byte, hosts)
		for hop, from := int64(0), 0; hop < hops; hop++ {
			to := (from + 1 + random.IntN(hosts-1)) % hosts
			for i, host := range []int{from, to} {
				message := trace.Record{Kind: trace.Sent + trace.Kind(i)}
				message.SetMessage(&trace.Message{Peer: uint32(1 + from + to - host), Order: uint32(hop - hops/2)}) // it wraps halfway
				call := trace.Record{Name: uint16(1 + i), A: reading(host, hop*pause), B: reading(host, hop*pause+latency), C: 1}
				records[host] = call.Append(message.Append(records[host]))
			}
			from = to
		}
		for host := range hosts {
			up, down := 5000+random.Int64N(60_000), 5000+random.Int64N(60_000)
			for time := int64(0); host > 0 && time <= hops*pause; time += 1e9 {
				skew := reading(0, time) - reading(host, time)
				up += (1 - drift) * random.Int64N(60_000)
				p.Receive(host, trace.Skew{At: reading(host, time), Least: skew - down, Most: skew + up})
			}
			summary.Begin, summary.Peers = reading(host, 0), []trace.Peer{{Proc: proc(host)}, {Proc: proc(0)}, {Proc: proc(1)}, {Proc: proc(2)}, {Proc: proc(3)}}
			p.Receive(host, trace.Chunk{Proc: proc(host), Records: records[host]})
			p.Receive(host, summary)
		}
		var file struct {
			TraceEvents []struct {
				Ph, ID string
				Ts     float64
			}
			OtherData struct{ Command string }
		}
		if err := json.Unmarshal(written(t, p, "", path), &file); err != nil || file.OtherData.Command != markup {
			t.Fatalf("%v, with the command %q", err, file.OtherData.Command)
		}
		trips := map[string]float64{}
		for _, e := range file.TraceEvents {
			if sign, isArrow := map[string]float64{"s": -1, "f": 1}[e.Ph]; isArrow {
				trips[e.ID] += sign * e.Ts
			}
		}
		for _, trip := range trips {
			if trip < -0.0005 || trip > 2*latency/1000.0+0.01 || len(trips) != hops {
				t.Fatalf("seed %d: one of %d messages took %.3f µs", seed, len(trips), trip)
			}
		}
	}
}

// ringReport is of a job on two hosts in which rank r computes for r+1 ms, and sends as many KiB to the next.
func ringReport(t *testing.T, ranks int) []byte {
	path, hostOf := filepath.Join(t.TempDir(), "report"), make([]int, ranks)
	for rank := range hostOf {
		hostOf[rank] = 2 * rank / ranks
	}
	p, proc := begin(t, Config{Report: path, Command: markup, Hosts: []string{markup, "b"}}, hostOf)
	for rank, host := range hostOf {
		next, transport := (rank+1)%ranks, "sm"
		if hostOf[next] != host {
			transport = "tcp"
		}
		busy, sent := int64(ranks-rank)*1e6, trace.Volume{Messages: 2, Bytes: int64(rank+1) << 10}
		p.Receive(host, trace.Summary{
			Names: []string{"", "MPI_Recv", "Barrier", transport}, Begin: 1, End: 1 + int64(ranks+1)*1e6, Busy: busy,
			Calls: []trace.Timing{{}, {Count: 3, Total: busy / 4 * 3, Longest: 5000}, {Count: 1, Total: busy / 4}}, Unfinished: []uint16{1},
			Peers: []trace.Peer{{Proc: proc(rank)}, {Proc: proc(next), Links: []trace.Link{{Transport: 3, Volume: sent}}}},
			Sizes: [trace.Classes][]trace.Volume{{10: sent}},
		})
	}
	return written(t, p, markup, path)
}

// probe uses the page as a reader does, and writes down what that one sees.
const probe = `<script>
const seen = [], point = (element, x, y) => {
  const box = element.getBoundingClientRect();
  element.dispatchEvent(new PointerEvent("pointermove", {clientX: box.left + x * box.width, clientY: box.top + y * box.height}));
  seen.push($("tip").textContent);
};
const map = document.querySelector("canvas"), ink = (x, y) => map.getContext("2d").getImageData(x, y, 1, 1).data[3];
seen.push(document.body.innerText, "title " + document.title, "images " + document.images.length, "rows " + $("bars").children.length);
seen.push("corners " + ink(0, map.height - 2) + " " + ink(0, 0), "overflow " + (document.documentElement.scrollWidth > innerWidth));
point(map, 0.001, 0.999);
point($("bars"), 0.5, 0.001);
$("calls").rows[2].click();
seen.push("alone " + $("legend").innerText + ".");
document.body.replaceChildren(make("pre", "", [seen.join("\n")]));
</script>`

// browse returns what the probe sees in Chromium.
func browse(t *testing.T, page []byte) string {
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, append(page, probe...), 0o600); err != nil {
		t.Fatal(err)
	}
	args := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking " +
		"--disable-component-update --disable-sync --window-size=1280,1000 --dump-dom")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	args = append(args, "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+t.TempDir(), "file://"+path)
	dom := testenv.Run(t, testenv.Program(t, "chromium", "chromium"), args...)
	seen := regexp.MustCompile(`(?s)<body><pre>(.*)</pre>`).FindStringSubmatch(dom)
	if seen == nil {
		t.Fatalf("the page's script failed:\n%.2000s", dom)
	}
	return strings.ReplaceAll(html.UnescapeString(seen[1]), "\u00a0", " ")
}

func TestReportShowsTheJob(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	for ranks, facts := range map[int][]string{
		2: {
			"3 ms\n2 ranks on 2 hosts", "Time in MPI\n50%", "Imbalance\n17%\nof the run; rank 1 works for 2 ms, the mean rank for 1.5 ms",
			"3 KiB\nin 4 messages", "75%\t6\t375 µs\t5 µs\t1.13 ms\t750 µs (1)\t1.5 ms (0)", "512 B to < 1 KiB", "rows 2\n", "tcp: 3 KiB",
			"rank 1 on b → rank 0 on " + markup + "\n2 KiB in 2 messages over tcp", "rank 0 on " + markup + ": 67% in MPI\nMPI_Recv: 1.5 ms",
		},
		256: {"256 ranks on 2 hosts", "rows 256\n", "rank 255\trank 0\ttcp\t2\t256 KiB\nrank 254\trank 255\tsm", "Ended in MPI_Recv: ranks 0, 1, 2,"},
	} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			seen := browse(t, ringReport(t, ranks))
			for _, fact := range append(facts, "title MPI report: "+markup, "The job failed: "+markup, "images 0", "corners 255 ", "overflow false", "alone mpi.Barrier.") {
				if !strings.Contains(seen, fact) {
					t.Errorf("the page lacks %q", fact)
				}
			}
			if t.Failed() || strings.Contains(seen, "NaN") || strings.Contains(seen, "undefined") {
				t.Errorf("it shows:\n%s", seen)
			}
		})
	}
}

func TestLargeJobFoldsItsRanksIntoRows(t *testing.T) {
	_, data, _ := strings.Cut(string(ringReport(t, 1000)), `type="application/json">`)
	var r report
	if err := json.NewDecoder(strings.NewReader(data)).Decode(&r); err != nil || len(r.Rows) != 250 {
		t.Fatalf("%v, with %d rows", err, len(r.Rows))
	}
	if last, link := r.Rows[249], r.Links[0]; last.Label != "rank 996–999" || last.Busy != 10e6 || link != [6]int64{0, 0, 0, 0, 6, 6 << 10} {
		t.Errorf("the last row is %+v, and the first link %v", last, link)
	}
}

func TestRanksWithoutRecordAreNamed(t *testing.T) {
	dir := t.TempDir()
	p, _ := begin(t, Config{Trace: dir + "/trace", Report: dir + "/report", Hosts: []string{"a"}}, []int{0, 0})
	timeline := written(t, p, "", dir+"/trace")
	page, _ := os.ReadFile(dir + "/report")
	const note = "2 of 2 ranks left no record, such as rank 0"
	if !json.Valid(timeline) || !strings.Contains(string(timeline), note) || !strings.Contains(string(page), note) {
		t.Errorf("the files do not both say %q:\n%s", note, timeline)
	}
}
