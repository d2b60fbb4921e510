// Package tune is "covey tune". It runs a job of this same program, which times each algorithm of each
// collective (measure.go) and prints a rule file that names the fastest.
package tune

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/launch"
	"github.com/covey-mpi/covey/mpi"
)

// RankFlag is the first argument of this program when it is to be a rank of the job.
const RankFlag = "--tune-rank"

const usage = `Usage: covey tune [--max-bytes N] [FLAG...] > FILE

Times the algorithms of each collective, and prints a rule file that names those that beat Covey's own
choice. It takes the flags of "covey run": give it the hosts, ranks and parameters of your jobs.

  --max-bytes N  the largest buffer of a rank, from 256 (default 16777216)

  covey tune --hostfile hosts > rules.json
  mpirun --hostfile hosts --mca coll_tuned_dynamic_rules_filename rules.json ./program
`

// Main runs the job, whose ranks run a program that calls Rank, and returns the exit status.
func Main(args []string, config launch.Config, program string) (int, error) {
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		fmt.Print(usage)
		return 0, nil
	}
	args, maxBytes := cutMaxBytes(args)
	if n, err := strconv.ParseInt(maxBytes, 10, 64); err != nil || n < firstSize {
		return 1, fmt.Errorf("--max-bytes is %q, not a number from %d", maxBytes, firstSize)
	}
	info, err := os.Stderr.Stat()
	terminal := err == nil && info.Mode()&os.ModeCharDevice != 0
	return launch.Main(append(args, program, RankFlag, maxBytes, strconv.FormatBool(terminal)), config), nil
}

// cutMaxBytes separates that flag from those of the launcher.
func cutMaxBytes(args []string) (rest []string, value string) {
	value = "16777216"
	for i := 0; i < len(args); i++ {
		name, attached, joined := strings.Cut(args[i], "=")
		switch {
		case name != "--max-bytes":
			rest = append(rest, args[i])
		case joined || i+1 == len(args):
			value = attached
		default:
			i++
			value = args[i]
		}
	}
	return rest, value
}

// Rank is one rank of the job. It takes the arguments that Main puts after RankFlag.
func Rank(args []string) error {
	t := &tuner{}
	if _, err := fmt.Sscan(strings.Join(args, " "), &t.maxBytes, &t.bar.terminal); err != nil {
		return err
	}
	mpi.Main(func(world *mpi.Comm) error {
		if world.Size() < 2 {
			return errors.New("tuning needs at least two ranks")
		}
		t.world = world
		return t.run()
	})
	return nil
}

// bar shows the progress on standard error. Where that is no terminal, it prints a line for each tenth.
type bar struct {
	terminal    bool
	done, total int
}

// advance counts some work as done.
func (b *bar) advance(work int, what string) {
	const width = 30
	tenth := b.done * 10 / b.total
	b.done += work
	filled := b.done * width / b.total
	line := fmt.Sprintf("[%s%s] %3d%% %s", strings.Repeat("#", filled), strings.Repeat("-", width-filled), b.done*100/b.total, what)
	switch {
	case b.terminal && b.done < b.total:
		fmt.Fprintf(os.Stderr, "\r%s\x1b[K", line)
	case b.terminal:
		fmt.Fprintf(os.Stderr, "\r%s\x1b[K\n", line)
	case b.done*10/b.total > tenth:
		fmt.Fprintln(os.Stderr, line)
	}
}
