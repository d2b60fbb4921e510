package rules_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/rules"
)

const classic = `rule-file-version-2
3 # collectives

7 # bcast
2
8 2
0     6 0 0
1000  2 3 4096
64 1
0     0 0 0

10 1 1 1 0 9 0 0 # gatherv, which has no choice

3 # alltoall
1 2 2
0    3 0 0
800  4 0 0 16
`

const inJSON = `{"rule_file_version": 3, "module": "tuned", "collectives": {
  "bcast": [{"comm_size_max": 63, "rules": [
      {"msg_size_max": 999, "alg": "binomial"},
      {"msg_size_min": 1000, "msg_size_max": "inf", "alg": 2, "faninout": 3, "seg_size": 4096},
    ]},
    {"comm_size_min": 64, "rules": [{"alg": "ignore"}]}],
  "alltoall": [{"rules": [{"msg_size_max": 799, "alg": 3}, {"msg_size_min": 800, "alg": "linear_sync", "reqs": 16}]}]
}}`

func parse(t *testing.T, text string) *rules.File {
	t.Helper()
	f, err := rules.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestBothFormatsGiveTheSameRulesHoweverTheyAreSaved(t *testing.T) {
	want := parse(t, classic)
	for _, text := range []string{classic, inJSON, string(want.JSON())} {
		for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "\n" + strings.ReplaceAll(text, " ", "\t")} {
			if got := parse(t, saved); !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives %v, not %v", saved, got, want)
			}
		}
	}
}

func TestACallGetsTheRuleThatOpenMPIGivesIt(t *testing.T) {
	f := parse(t, classic)
	for _, c := range []struct {
		coll.Operation
		ranks   int
		bytes   int64
		want    rules.Choice
		uniform bool
	}{
		{coll.Bcast, 2, 8, rules.Choice{Number: 6}, true}, // below the first communicator size
		{coll.Bcast, 63, 999, rules.Choice{Number: 6}, false},
		{coll.Bcast, 63, 1000, rules.Choice{Number: 2, Fanout: 3, Segment: 4096}, false},
		{coll.Bcast, 63, 1025, rules.Choice{Number: 2, Fanout: 3, Segment: 4096}, true},
		{coll.Bcast, 64, 1000, rules.Choice{}, true},
		{coll.Alltoall, 2, 399, rules.Choice{Number: 3}, false}, // its size is that of all blocks
		{coll.Alltoall, 2, 400, rules.Choice{Number: 4, Window: 16}, false},
		{coll.Reduce, 2, 8, rules.Choice{}, true},
	} {
		got, uniform := f.Choose(&coll.Participants{Size: c.ranks}, coll.Shape{Operation: c.Operation, Bytes: c.bytes})
		if got != c.want || uniform != c.uniform {
			t.Errorf("%+v: got %+v, %t", c, got, uniform)
		}
	}
	f = parse(t, `{"collectives": {"barrier": [{"comm_rank_distribution": "single-node", "rules": [{"alg": 1}]},
		{"comm_rank_distribution": "one-per-node", "rules": [{"alg": 2}]}, {"rules": [{"alg": 3}]}]}}`)
	for i, perHost := range []int{4, 1, 2} {
		if got, _ := f.Choose(&coll.Participants{Size: 4, Hosts: coll.Blocked(4, perHost, 0)}, coll.Shape{}); got.Number != i+1 {
			t.Errorf("%d ranks on each host get algorithm %d", perHost, got.Number)
		}
	}
}

func TestABadFileIsRefusedWithItsPlace(t *testing.T) {
	for _, c := range [][4]string{
		{classic, "0     6 0", "0    16 0", "line 7: bcast has no algorithm 16"},
		{classic, "0     6 0", "1     6 0", "line 7: the first message size is 1"},
		{classic, "1000  2", "1k  2", `line 8: a message size is "1k"`},
		{classic, "64 1", "4 1", "line 9: communicator size 4 comes after 8"},
		{classic, "7 #", "70 #", "line 4: the id of a collective is 70"},
		{classic, "3 # coll", "4 # coll", "line 17: the file ends before the id"},
		{classic, "version-2", "version-1", `line 17: "16" follows the last rule`},
		{"", "", "", "the file ends before the number of collectives"},
		{inJSON, `"binomial"`, `"binomal"`, `bcast, entry 1: rule 1: there is no algorithm "binomal"`},
		{inJSON, `"seg_size"`, `"segsize"`, `line 4: there is no key "segsize"`},
		{inJSON, `"alg": 2,`, `"alg": 2`, "line 4: invalid character"},
		{inJSON, `"alltoall"`, `"all_to_all"`, `"all_to_all" is not a collective`},
		{inJSON, `4096`, `-1`, "bcast, entry 1: rule 2: seg_size is -1"},
	} {
		if _, err := rules.Parse([]byte(strings.Replace(c[0], c[1], c[2], 1))); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("with %s: got %v, want %s", c[2], err, c[3])
		}
	}
}
