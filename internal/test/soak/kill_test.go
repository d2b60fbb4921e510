package soak

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// prompt allows for a very busy machine. The test logs what the jobs took.
const prompt = 20 * time.Second

func TestJobThatLosesARankEndsAndLeavesNothing(t *testing.T) {
	var slowest time.Duration
	for i := range *kills {
		over := transports[i%len(transports)]
		t.Run(fmt.Sprint(over.name, "-", i), func(t *testing.T) {
			slowest = max(slowest, killOne(t, over, rand.New(rand.NewPCG(*seed, uint64(i)))))
		})
	}
	t.Logf("the slowest of %d jobs ended %v after its kill", *kills, slowest)
}

// killOne kills a rank at a moment from before its MPI starts to well into the soak.
func killOne(t *testing.T, over transport, random *rand.Rand) time.Duration {
	size := 2 + random.IntN(3)
	cmd := over.job(t, size, "soak", time.Hour)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	pids := readPids(out, 1+random.IntN(size))
	if len(pids) == 0 {
		t.Fatalf("no rank started: %v\n%s", cmd.Wait(), &complaints)
	}
	victim := must(os.FindProcess(pids[len(pids)-1]))
	defer victim.Release() //nolint:errcheck // it only closes a descriptor
	time.Sleep(time.Duration(math.Pow(5000, random.Float64()) * float64(100*time.Microsecond)))
	early, killed := victim.Kill(), time.Now()
	overdue := time.AfterFunc(prompt, func() { _ = cmd.Process.Kill() })
	pids = append(pids, readPids(out, size)...)
	err := cmd.Wait()
	took := time.Since(killed)
	if !overdue.Stop() || early != nil || err == nil || !strings.Contains(complaints.String(), "mpirun: rank") {
		t.Errorf("the kill gave %v, and the job ended after %v with %v:\n%s", early, took, err, &complaints)
	}
	if left := leftovers(cmd.Dir, append(pids, cmd.Process.Pid)); len(left) > 0 {
		t.Errorf("the job left %v", left)
	}
	return took
}

// readPids returns what up to n ranks print as they start.
func readPids(out io.Reader, n int) (pids []int) {
	for pid := 0; len(pids) < n; pids = append(pids, pid) {
		if _, err := fmt.Fscanf(out, "pid %d\n", &pid); err != nil {
			break
		}
	}
	return pids
}

// leftovers knows a job's processes by their folder, which is also their home and temporary one.
// With those gone, only a socket that has a file can remain.
func leftovers(dir string, pids []int) (left []string) {
	for _, link := range must(filepath.Glob("/proc/[0-9]*/cwd")) {
		if target, _ := os.Readlink(link); target == dir {
			left = append(left, filepath.Dir(link))
		}
	}
	for _, entry := range must(os.ReadDir(dir)) {
		if !strings.HasPrefix(entry.Name(), filePrefix) {
			left = append(left, entry.Name())
		}
	}
	for _, pid := range pids {
		left = append(left, must(filepath.Glob(fmt.Sprintf("/dev/shm/%d:*", pid)))...) // libfabric's
	}
	return left
}
