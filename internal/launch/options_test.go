package launch

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

// The transcripts in cmd/covey test mpirun as a whole.

func TestNoTwoFlagsShareAName(t *testing.T) {
	seen := map[string]bool{}
	for _, f := range flags {
		for _, name := range f.names {
			name = strings.TrimLeft(name, "-")
			if seen[name] {
				t.Errorf("two flags are named %s", name)
			}
			seen[name] = true
		}
	}
}

func TestFlagsStandOnlyForFlagsThatExist(t *testing.T) {
	for _, f := range flags {
		if f.expand == nil {
			continue
		}
		values := f.keywords
		if values == nil {
			values = []string{"1"}
		}
		for _, value := range values {
			if err := newOptions().apply(f, []string{value}[:len(f.operands)]); err != nil && strings.Contains(err.Error(), "unknown flag") {
				t.Errorf("%s %s: %v", f.names[0], value, err)
			}
		}
	}
}

// The peers' own help gives their lists.
func TestEveryFlagOfThePeersIsKnown(t *testing.T) {
	for _, peer := range [][]string{{"mpirun.openmpi", "openmpi-bin", "--allow-run-as-root", "--help", "all"}, {"mpiexec.hydra", "mpich", "--help"}} {
		help := testenv.Output(t, testenv.Command(t, testenv.Program(t, peer[0], peer[1]), peer[2:]...))
		rows := regexp.MustCompile(`(?m)^ {0,4}(-[-\w|/]+)`).FindAllStringSubmatch(help, -1)
		if len(rows) < 30 {
			t.Fatalf("%s lists only %d flags", peer[0], len(rows))
		}
		for _, row := range rows {
			for _, name := range strings.FieldsFunc(row[1], func(r rune) bool { return r == '|' || r == '/' }) {
				if _, known := lookup(strings.TrimLeft(name, "-")); !known {
					t.Errorf("%s has the flag %s", peer[0], name)
				}
			}
		}
	}
}

func FuzzEveryAcceptedCommandLineHasPrograms(f *testing.F) {
	for _, seed := range []string{"-n 2 a b : -np=1 -- -c", "--mca a", "-x = a", ": a", "a :", "-", "--stdin=none -N 2 -H a:1,b p", "-genv A B -env"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "app") || strings.Contains(line, "configfile") {
			t.Skip("that would read a file")
		}
		o, err := parse(strings.Split(line, " "))
		if err == nil && !o.help && !o.version && slices.ContainsFunc(o.apps, func(a *app) bool { return len(a.argv) == 0 || a.ranks < 0 }) {
			t.Errorf("%q was accepted", line)
		}
	})
}

func TestRanksNeverShareALineAndLinesComeOutWhole(t *testing.T) {
	for _, c := range []struct{ label, pieces, want string }{
		{"", "0a? |0yes\nb|1c\nd\n|0e\n", "a? yes\nb\nc\nd\nbe\n"},
		{"[%r] ", "0a? |0yes\nb|1c\nd\n|0e\n", "[0] a? yes\n[0] b\n[1] c\n[1] d\n[0] be\n"},
		{"", "0\r10%|0\r20%|1note\n|0\r30%|1note\n|0\n", "\r10%\r20%\nnote\n\r30%\nnote\n"},
		{"", "0\r10%\r2|1note\n|00%\n", "\r10%\r2\nnote\n20%\n"},
	} {
		p, got := newPrinter(style{Label: c.label}, nil, nil, nil), ""
		for piece := range strings.SplitSeq(c.pieces, "|") {
			o := daemon.Output{Rank: int(piece[0] - '0'), Stream: 1, Data: []byte(piece[1:])}
			got += string(p.format(o, p.prefix(o, 0)))
		}
		if err := p.finish(t.Context()); got != c.want || err != nil {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
