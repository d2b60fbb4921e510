package rules

import (
	"bytes"
	"fmt"
	"math"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// FileParam names the rule file. It belongs to tuned, and han also reads it.
var FileParam = &param.Param{
	Name: "coll_tuned_dynamic_rules_filename", Type: param.String, Level: param.TunerAll, Scope: param.AllEqual,
	Help: "A file of rules that choose algorithms, in either of Open MPI's formats. \"covey tune\" writes one.",
	Check: func(name string) error {
		_, err := ReadFile(name)
		return err
	},
}

// File is a rule file of Open MPI's tuned component. For each operation, the first CommRule that fits a
// communicator applies, and of that the first SizeRule that fits the call.
type File [coll.Operations][]CommRule

// Range is the numbers from Min to Max, both included.
type Range struct{ Min, Max int64 }

// Unbounded is the Max of a Range that has none.
const Unbounded = math.MaxInt64

func (r Range) has(n int64) bool { return r.Min <= n && n <= r.Max }

// Distribution says how a communicator lies on hosts.
type Distribution string

// The distributions.
const (
	Anywhere   Distribution = "any"
	OnePerNode Distribution = "one-per-node"
	SingleNode Distribution = "single-node"
)

// CommRule is the rules for some communicators.
type CommRule struct {
	Ranks Range
	Distribution
	Rules []SizeRule
}

// SizeRule is the choice for some values of MessageSize.
type SizeRule struct {
	Sizes Range
	Choice
}

// MessageSize returns the size by which Open MPI looks a call up.
func MessageSize(ranks int, shape *coll.Shape) int64 {
	switch shape.Operation {
	case coll.Bcast, coll.Reduce, coll.Allreduce, coll.Allgatherv:
		return shape.Bytes
	case coll.Scan, coll.Exscan:
		return shape.Unit * int64(ranks)
	case coll.Barrier, coll.Alltoallv:
		return 0
	default:
		return shape.Bytes * int64(ranks)
	}
}

// Choose returns the choice for a call, which may be none. It also reports whether that is the choice for
// every call that one schedule might serve: all those of a size class, whatever their elements.
func (f *File) Choose(ranks *coll.Participants, shape coll.Shape) (choice Choice, uniform bool) {
	hosts := ranks.Hosts.Count()
	for _, c := range f[shape.Operation] {
		if !c.Ranks.has(int64(ranks.Size)) || c.Distribution == OnePerNode && hosts < ranks.Size || c.Distribution == SingleNode && hosts > 1 {
			continue
		}
		size := MessageSize(ranks.Size, &shape)
		least, most := shape, shape
		least.Bytes, most.Bytes = shape.Class()
		least.Unit, most.Unit = 1, most.Bytes
		class := Range{MessageSize(ranks.Size, &least), MessageSize(ranks.Size, &most)}
		uniform = true
		for _, rule := range c.Rules {
			uniform = uniform && rule.Sizes.has(class.Min) == rule.Sizes.has(class.Max) && (rule.Sizes.has(class.Min) || !class.has(rule.Sizes.Min))
			if rule.Sizes.has(size) {
				return rule.Choice, uniform
			}
		}
		return Choice{}, uniform
	}
	return Choice{}, true
}

// ReadFile reads a rule file in either of Open MPI's formats. An empty name gives no rules.
func ReadFile(name string) (*File, error) {
	if name == "" {
		return &File{}, nil
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	f, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

// Parse is ReadFile for the contents.
func Parse(text []byte) (*File, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return parseJSON(text)
	}
	return parseClassic(string(text))
}

// maxSetting bounds the settings of a Choice.
const maxSetting = 1 << 30

// checkNumber lets any number pass for an operation that has no choice, as Open MPI does.
func checkNumber(o coll.Operation, number int64) error {
	if count := int64(len(algorithms[o])); count > 0 && (number < 0 || number > count) {
		return fmt.Errorf("%v has no algorithm %d; its numbers go up to %d", o, number, count)
	}
	return nil
}
