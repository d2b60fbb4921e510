package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func eachPeer(t *testing.T, test func(t *testing.T, a *abi, peer testenv.Peer)) {
	standard, err := load("..")
	if err != nil {
		t.Fatal(err)
	}
	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		a, err := standard.readABI("../table/" + peer.ABI + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		test(t, a, peer)
	})
}

// unlisted is the constants that a peer declares and its table need not hold, or holds from a later version.
var unlisted = regexp.MustCompile(`_FN(_NULL)?(_C)?$|^MPI_(T_\w+_NULL|ARGVS?_NULL|ERRCODES_IGNORE|(SUB)?VERSION|ABI_\w+)$`)

func TestTheTablesAgreeWithThePeersHeaders(t *testing.T) {
	eachPeer(t, func(t *testing.T, a *abi, peer testenv.Peer) {
		header := peer.Header(t)
		words := regexp.MustCompile(`\w+`).FindAllString(header, -1)
		want := map[string]string{}
		for name, value := range a.values {
			want[name] = strconv.FormatInt(value, 10)
		}
		for _, h := range a.handles {
			if want[h.name] = "&" + h.symbol; h.symbol == "" {
				want[h.name] = strconv.FormatInt(h.value, 10)
			}
		}
		var checks text
		for _, s := range a.sections {
			for _, c := range s.constants {
				variable := regexp.MustCompile(`extern .*\* ?const ` + c.name + `\b`)
				absent := regexp.MustCompile(`#define ` + c.name + ` .*MPI_DATATYPE_NULL`) // a type that the peer was built without
				switch {
				case !slices.Contains(words, c.name) || unlisted.MatchString(c.name):
				case want[c.name] == "" && !variable.MatchString(header):
					t.Errorf("the table lacks %s", c.name)
				case want[c.name] != "" && !absent.MatchString(header):
					checks.line("if ((long)(%s) != (long)%s) printf(\"%[1]s is %%ld, not %[2]s\\n\", (long)(%[1]s));", c.name, want[c.name])
				}
			}
		}
		if n := strings.Count(checks.String(), "\n"); n < 250 {
			t.Errorf("the header has only %d of the constants", n)
		}
		source, program := filepath.Join(t.TempDir(), "constants.c"), filepath.Join(t.TempDir(), "constants")
		if err := os.WriteFile(source, fmt.Appendf(nil, "#include <mpi.h>\n#include <stdio.h>\nint main(void) {\n%s}\n", &checks), 0o644); err != nil {
			t.Fatal(err)
		}
		testenv.Run(t, "gcc", slices.Concat([]string{"-w", "-o", program, source, peer.Library}, peer.Flags)...)
		if out := testenv.Run(t, program); out != "" {
			t.Error(out)
		}
	})
}

func TestTheTablesAgreeWithThePeersFortranHandles(t *testing.T) {
	eachPeer(t, func(t *testing.T, a *abi, peer testenv.Peer) {
		var header []byte
		files, _ := filepath.Glob(peer.Include + "/mpif*.h")
		for _, file := range files {
			content, _ := os.ReadFile(file)
			header = append(header, content...)
		}
		found := 0
		for _, m := range regexp.MustCompile(`(?i)parameter \((\w+)=(-?\d+)\)`).FindAllStringSubmatch(string(header), -1) {
			i := slices.IndexFunc(a.handles, func(h foreignHandle) bool { return h.name == m[1] })
			// MPICH gives a type that it was built without the null handle.
			if i < 0 || m[2] == strconv.Itoa(0x0c000000) {
				continue
			}
			if found++; strconv.FormatInt(a.handles[i].value, 10) != m[2] {
				t.Errorf("%s is %s, not %d", m[1], m[2], a.handles[i].value)
			}
		}
		if found < 80 {
			t.Errorf("mpif.h has only %d of the handles", found)
		}
	})
}

func TestAPermutationSendsNoTwoValuesToOne(t *testing.T) {
	// Every way to give three constants values below 5 in one ABI, when they are 0, 1 and 2 in the other.
	for n := range int64(125) {
		pairs := []pair{{n % 5, 0}, {n / 5 % 5, 1}, {n / 25, 2}}
		if pairs[0].from == pairs[1].from || pairs[0].from == pairs[2].from || pairs[1].from == pairs[2].from {
			continue
		}
		image := []int64{0, 1, 2, 3, 4}
		for _, p := range permutation(pairs) {
			image[p.from] = p.to
		}
		kept := image[pairs[0].from] == 0 && image[pairs[1].from] == 1 && image[pairs[2].from] == 2
		if slices.Sort(image); !kept || len(slices.Compact(image)) != 5 {
			t.Errorf("%v became %v", pairs, permutation(pairs))
		}
	}
}
