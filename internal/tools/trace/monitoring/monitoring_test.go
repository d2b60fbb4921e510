package monitoring_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

// recorded starts a rank, and returns what makes two calls on it and what ends the recording.
func recorded(t testing.TB) (exchange func(), finish func() trace.Summary) {
	var summary trace.Summary
	collector, err := trace.Collect(trace.Summaries, false, func(body any) { summary = body.(trace.Summary) })
	if err != nil {
		t.Fatal(err)
	}
	in, err := components.Start(core.Config{Environ: []string{param.EnvPrefix + "mca_base_param_files=none", trace.EnvCollector + "=" + collector.Name}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	data := datatype.Of(make([]byte, 24))
	exchange = func() {
		call := in.Calls().Enter("Send")
		err := in.World().Send(data, 0, 7, core.Standard)
		call.Leave()
		call = in.Calls().Enter("Recv")
		status, _ := in.World().Recv(data, 0, 7)
		if call.Leave(); err != nil || status.Bytes != 24 {
			t.Fatalf("%v, with the status %+v", err, status)
		}
	}
	return exchange, func() trace.Summary {
		collector.Close()
		return summary
	}
}

func TestRecordedMessageAllocatesNothing(t *testing.T) {
	exchange, finish := recorded(t)
	quick := runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" // elsewhere a goroutine is known by its printed stack
	if allocations := testing.AllocsPerRun(999, exchange); allocations > 0 && quick && !testenv.Race {
		t.Errorf("a send and a receive allocate %v times", allocations)
	}
	s := finish()
	if link := s.Peers[1].Links[0]; link.Volume != (trace.Volume{Messages: 1000, Bytes: 24000}) || strings.Join(s.Names, " ") != " Init Send self Recv" {
		t.Errorf("the summary is %+v", s)
	}
}

func BenchmarkSendAndReceive(b *testing.B) {
	exchange, finish := recorded(b)
	defer finish()
	for b.Loop() {
		exchange()
	}
}
