package daemon

import (
	"os"

	"github.com/covey-mpi/covey/internal/tools/trace"
)

// collection is a host's part in --trace and --report.
type collection struct {
	collector *trace.Collector // nil unless ranks are being recorded
	closing   bool
}

// collect takes mpirun's messages about recording. A Mode comes before any Launch.
func (d *Daemon) collect(body any) {
	if d.collector != nil {
		d.collector.Handle(body)
	} else if mode, ok := body.(trace.Mode); ok {
		var err error
		d.collector, err = trace.Collect(mode, d.self != 0, d.report)
		if err != nil {
			d.fail(1, "cannot record the ranks on %s: %v", d.name(), err)
		}
	}
}

// CollectorEnv returns the variable that has a rank recorded, if any. The launcher of a spawned
// job inherits it, for the ranks of its own host only.
func (d *Daemon) CollectorEnv() []string {
	switch {
	case d.collector != nil:
		return []string{trace.EnvCollector + "=" + d.collector.Name}
	case d.self != 0 && os.Getenv(trace.EnvCollector) != "":
		return []string{trace.EnvCollector + "="}
	}
	return nil
}

// collected follows the end of the last rank, and reports whether mpirun has been sent their records.
func (d *Daemon) collected() bool {
	if c := d.collector; c != nil && !d.closing {
		d.closing = true
		go func() {
			c.Close()
			d.Do(func() { d.collector = nil })
		}()
	}
	return d.collector == nil
}
