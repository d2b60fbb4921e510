package mapping

import (
	"fmt"
	"strings"
	"testing"
)

// outcome shows an entry as {user name slots max_slots}, and then whatever else it has.
func outcome[T Entry | Pin](list []T, err error) string {
	if err != nil {
		return err.Error()
	}
	var items []string
	for _, item := range list {
		pin, isPin := any(item).(Pin)
		if !isPin {
			pin.Entry = any(item).(Entry)
		}
		text := fmt.Sprintf("{%s %s %d %d", pin.User, pin.Name, pin.Slots, pin.MaxSlots)
		for _, more := range []string{
			fmt.Sprint("port=", pin.Port), fmt.Sprint("relative=", pin.Relative), fmt.Sprint("excluded=", pin.Excluded), fmt.Sprint("all=", pin.AllCores),
		} {
			if !strings.HasSuffix(more, "=0") && !strings.HasSuffix(more, "=false") {
				text += " " + more
			}
		}
		items = append(items, text+"}"+pin.Slot)
	}
	return fmt.Sprint(items)
}

var hostfiles = map[string]string{
	"a\nme@b slots=2 max_slots=4\nc:3":                        "[{ a 0 0} {me b 2 4} { c 3 0}]",
	"# hosts\n\n\ta\tSLOTS = 2 # fast\n b max-slots=3#slow  ": "[{ a 2 0} { b 0 3}]",
	"10.0.0.1:2\nfd00::1 slots=3\n[fd00::2]:4":                "[{ 10.0.0.1 2 0} { fd00::1 3 0} { fd00::2 4 0}]",
	"a\nb\nA": "[{ a 1 0} { b 0 0} { A 1 0}]",
	"a port=2222 username=me cpu-max=4 sockets=2\nb:2 user=you ifhn=b-ib": "[{me a 0 4 port=2222} {you b 2 0}]",
	"^a\nb slots=0\n+n1 slots=2\nc:*":                                     "[{ a 0 0 excluded=true} { b 0 0 excluded=true} {  2 0 relative=2} { c 0 0 all=true}]",
	"a // fast\n/* b\nc */\nd port=ssh":                                   `f:4: "ssh" is not a port from 1 to 65535`,
	"a username=-oProxy":                                                  `f:1: "-oProxy" is not a user's name`,
	"# nothing":                                                           "f names no host",
	"a\nb slots=two":                                                      `f:2: "two" is not a number of slots from 1 to 16384`,
	"a b":                                                                 `f:1: expected slots=N, max_slots=N, port=N or username=NAME, found "b"`,
	"a slots=3 max_slots=2":                                               "f:1: slots=3 is more than max_slots=2",
	"-v":                                                                  `f:1: "-v" is not a host's name or address`,
	"a;b":                                                                 `f:1: "a;b" is not a host's name or address`,
	"-l@a":                                                                `f:1: "-l" is not a user's name`,
}

func TestHostfiles(t *testing.T) {
	for text, want := range hostfiles {
		if got := outcome(ParseHostfile("f", strings.Split(text, "\n"))); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

var rankfiles = map[string]string{
	"rank 1=b slot=0-2\n\n# first\nRANK\t0 = me@a  Slot = 1:0, 2": "[{me a 0 0}1:0,2 { b 0 0}0-2]",
	"rank 0=+n2 slot=0:*":                "[{  0 0 relative=3}0:*]",
	"rank 1=a slot=0":                    "f does not place rank 0",
	"":                                   "f does not place rank 0",
	"rank 0=a slot=0\nrank 0=b slot=0":   "f:2: rank 0 is placed twice",
	"rank 0=a":                           `f:1: expected "rank N=HOST slot=CORES", found "rank 0=a"`,
	"rank 0=a slot=3-1":                  `f:1: "3-1" is not CORES or PACKAGE:CORES, such as 0-3 or 1:0,2`,
	"rank 99999999999999999999=a slot=0": `f:1: expected "rank N=HOST slot=CORES", found "rank 99999999999999999999=a slot=0"`,
}

func TestRankfiles(t *testing.T) {
	for text, want := range rankfiles {
		if got := outcome(ParseRankfile("f", strings.Split(text, "\n"))); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

var allocations = map[[2]string]string{
	{"n[08-10,7],gpu", "2(x3),4,1"}: "[{ n08 2 0} { n09 2 0} { n10 2 0} { n7 4 0} { gpu 1 0}]",
	{"r[1-2]n[1-2]-ib", "1(x4)"}:    "[{ r1n1-ib 1 0} { r1n2-ib 1 0} { r2n1-ib 1 0} { r2n2-ib 1 0}]",
	{"a,b", "2"}:                    "SLURM_TASKS_PER_NODE=2 does not give a count for each of 2 nodes",
	{"a", "2(x2)"}:                  "SLURM_TASKS_PER_NODE=2(x2) does not give a count for each of 1 nodes",
	{"a[1", "1"}:                    "SLURM_JOB_NODELIST=a[1: a bracket is not closed",
	{"a[0-4000000000]", "1"}:        "SLURM_JOB_NODELIST=a[0-4000000000]: it names more than 131072 hosts",
}

func TestSlurmAllocations(t *testing.T) {
	for variables, want := range allocations {
		if got := outcome(ParseSlurm(variables[0], variables[1])); got != want {
			t.Errorf("%q: got %s, want %s", variables, got, want)
		}
	}
}

func TestAllocationsOfOtherSchedulers(t *testing.T) {
	lines := func(text string) []string { return strings.Split(text, "\n") }
	flux := func(text string) ([]Entry, error) {
		entries, brokers, err := ParseFlux([]byte(`{"version":1,"execution":` + text + "}"))
		if err == nil && brokers["n10"] != 4 {
			t.Errorf("the brokers are %v", brokers)
		}
		return entries, err
	}
	const groups = `"R_lite":[{"rank":"4","children":{"core":"0,2-3"}},{"rank":"0,2","children":{"core":"0-7","gpu":"0"}}]`
	for _, c := range [][2]string{
		{outcome(ParseNodeFile("f", lines("a\nb\n\n\ta \n"))), "[{ a 2 0} { b 1 0}]"},
		{outcome(ParseNodeFile("f", lines("a\nb c"))), `f:2: expected a host's name, found "b c"`},
		{outcome(ParseNodeFile("f", lines("\n"))), "f names no host"},
		{outcome(ParseGridEngine("f", lines("a 2 all.q@a UNDEFINED\nb\t1 all.q@b 0,0:0,1\na 3 long.q@a <NULL>"))), "[{ a 5 0} { b 1 0}]"},
		{outcome(ParseGridEngine("f", lines("a 2\nb all.q"))), `f:2: "all.q" is not a number of slots from 1 to 16384`},
		{outcome(ParseLSF("a 4 b 2 ")), "[{ a 4 0} { b 2 0}]"},
		{outcome(ParseLSF("a 4 b")), `LSB_MCPU_HOSTS=a 4 b: "" is not a number of slots from 1 to 16384`},
		{outcome(flux(`{"nodelist":["login","n[9-10]"],` + groups + "}")), "[{ login 8 0} { n9 8 0} { n10 3 0}]"},
		{outcome(flux(`{"nodelist":["n[9-10]"],` + groups + "}")), "nodelist has 2 hosts, and R_lite 3 ranks"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

// Whatever the source, a name that is accepted is one plain word that no agent takes for a flag.
func FuzzHostsAreSafeWords(f *testing.F) {
	for _, table := range []map[string]string{hostfiles, rankfiles} {
		for text := range table {
			f.Add(text, "")
		}
	}
	f.Add("n[08-10,7],gpu", "2(x3),4,1")
	f.Fuzz(func(t *testing.T, text, tasks string) {
		var entries []Entry
		keep := func(more []Entry, err error) {
			if err == nil {
				entries = append(entries, more...)
			}
		}
		keep(ParseHostList(text))
		keep(ParseHostfile("f", strings.Split(text, "\n")))
		keep(ParseSlurm(text, tasks))
		keep(ParseLSF(text))
		keep(ParseNodeFile("f", strings.Split(text, "\n")))
		keep(ParseGridEngine("f", strings.Split(text, "\n")))
		pins, _ := ParseRankfile("f", strings.Split(text, "\n")) // none, if it is refused
		for _, pin := range pins {
			entries = append(entries, pin.Entry)
			if cpus, err := slotCPUs(testHosts()[0].CPUs, pin.Slot, 1); err == nil && len(cpus) == 0 {
				t.Errorf("slot %q has no processor", pin.Slot)
			}
		}
		for _, e := range entries {
			if word := e.User + e.Name; strings.HasPrefix(word, "-") || strings.ContainsAny(word, " \t\n;'\"$`|&") || e.Slots < 0 {
				t.Errorf("%q gave %+v", text, e)
			}
		}
	})
}
