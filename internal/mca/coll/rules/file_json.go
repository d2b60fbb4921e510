package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

type jsonFile struct {
	Schema      string                `json:"$schema,omitempty"`
	Version     int                   `json:"rule_file_version"`
	Module      string                `json:"module"`
	Collectives map[string][]jsonComm `json:"collectives"`
}

type jsonComm struct {
	Min          jsonValue    `json:"comm_size_min,omitempty"`
	Max          jsonValue    `json:"comm_size_max,omitempty"`
	Distribution Distribution `json:"comm_rank_distribution,omitempty"`
	Rules        []jsonRule   `json:"rules"`
}

type jsonRule struct {
	Min       jsonValue `json:"msg_size_min,omitempty"`
	Max       jsonValue `json:"msg_size_max,omitempty"`
	Algorithm jsonValue `json:"alg"`
	Fanout    jsonValue `json:"faninout,omitempty"`
	Segment   jsonValue `json:"seg_size,omitempty"`
	Requests  jsonValue `json:"reqs,omitempty"`
}

// jsonValue is a number or a string, as the file has it.
type jsonValue = json.RawMessage

// jsonNumbers keeps its first error.
type jsonNumbers struct{ err error }

func (n *jsonNumbers) read(field string, value jsonValue, absent, limit int64) int64 {
	if value == nil {
		return absent
	}
	if strings.HasPrefix(strings.ToLower(string(value)), `"inf`) {
		return limit
	}
	number, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil || number < 0 {
		n.err = cmp.Or(n.err, fmt.Errorf(`%s is %s, not a whole number from 0 or "inf"`, field, value))
	}
	return min(number, limit)
}

func (n *jsonNumbers) readRange(field string, least, most jsonValue) Range {
	r := Range{n.read(field+"_min", least, 0, Unbounded), n.read(field+"_max", most, Unbounded, Unbounded)}
	if r.Min > r.Max {
		n.err = cmp.Or(n.err, fmt.Errorf("%s_min is above %s_max", field, field))
	}
	return r
}

// trailingComma matches one that JSON forbids, and Open MPI accepts.
var trailingComma = lazy.Regexp(`,(\s*[\]}])`)

var jsonKey = lazy.Regexp(`"(\w+)"\s*:`)

// checkKeys refuses a misspelling of a key that may be left out. Any other key is ignored, as by Open MPI.
func checkKeys(text []byte) error {
	optional := strings.Fields("comm_size_min comm_size_max comm_rank_distribution msg_size_min msg_size_max faninout seg_size reqs")
	for _, at := range jsonKey().FindAllSubmatchIndex(text, -1) {
		key := strings.ToLower(string(text[at[2]:at[3]]))
		if near := param.Nearest(key, optional); near != "" && near != key {
			return fmt.Errorf("line %d: there is no key %q; did you mean %q?", 1+bytes.Count(text[:at[0]], []byte("\n")), key, near)
		}
	}
	return nil
}

func parseJSON(text []byte) (*File, error) {
	text = trailingComma().ReplaceAll(text, []byte(" $1"))
	var parsed jsonFile
	if err := json.Unmarshal(text, &parsed); err != nil {
		offset := int64(len(text))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = syntax.Offset
		} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			offset, err = mismatch.Offset, fmt.Errorf("%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
		}
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:offset], []byte("\n")), err)
	}
	if err := checkKeys(text); err != nil {
		return nil, err
	}
	if parsed.Collectives == nil {
		return nil, errors.New(`there is no "collectives"`)
	}
	f, operations := &File{}, operationsByName()
	for name, comms := range parsed.Collectives {
		o, known := operations[strings.Replace(name, "alltoallw", "alltoallv", 1)]
		if !known {
			return nil, fmt.Errorf("%q is not a collective; they have names such as allreduce and reduce_scatter_block", name)
		}
		for i := 0; i < len(comms) && algorithms[o] != nil && name == o.String(); i++ {
			rule, err := comms[i].rule(o)
			if err != nil {
				return nil, fmt.Errorf("%s, entry %d: %w", name, i+1, err)
			}
			f[o] = append(f[o], rule)
		}
	}
	return f, nil
}

func (c *jsonComm) rule(o coll.Operation) (CommRule, error) {
	var n jsonNumbers
	rule := CommRule{Ranks: n.readRange("comm_size", c.Min, c.Max), Distribution: cmp.Or(c.Distribution, Anywhere)}
	if d := rule.Distribution; d != Anywhere && d != OnePerNode && d != SingleNode {
		return rule, fmt.Errorf("comm_rank_distribution is %q, not %s, %s or %s", d, Anywhere, OnePerNode, SingleNode)
	}
	if c.Rules == nil {
		return rule, errors.New(`there is no "rules"`)
	}
	for i := 0; i < len(c.Rules) && n.err == nil; i++ {
		r := &c.Rules[i]
		number, err := r.number(o)
		rule.Rules = append(rule.Rules, SizeRule{n.readRange("msg_size", r.Min, r.Max), Choice{
			Number: number, Segment: n.read("seg_size", r.Segment, 0, maxSetting),
			Fanout: int(n.read("faninout", r.Fanout, 0, maxSetting)), Window: int(n.read("reqs", r.Requests, 0, maxSetting)),
		}})
		if err := cmp.Or(err, n.err); err != nil {
			return rule, fmt.Errorf("rule %d: %w", i+1, err)
		}
	}
	return rule, n.err
}

func (r *jsonRule) number(o coll.Operation) (int, error) {
	if r.Algorithm == nil {
		return 0, errors.New(`there is no "alg"`)
	}
	name := strings.Trim(string(r.Algorithm), `"`)
	if number, err := strconv.ParseInt(name, 10, 64); err == nil {
		return int(number), checkNumber(o, number)
	}
	number := numberOf(o, strings.TrimSuffix(name, "-k-fanout"))
	if number == 0 && name != "ignore" {
		return 0, fmt.Errorf("there is no algorithm %s; there are %s", r.Algorithm, strings.Join(Names(o), ", "))
	}
	return number, nil
}

// JSON returns the file in that format.
func (f *File) JSON() []byte {
	number := func(n int64) jsonValue {
		if n == 0 || n == Unbounded {
			return nil
		}
		return strconv.AppendInt(nil, n, 10)
	}
	bound := func(n int64) jsonValue {
		if n == Unbounded {
			return jsonValue(`"inf"`)
		}
		return strconv.AppendInt(nil, n, 10)
	}
	out := jsonFile{Version: 3, Module: "tuned", Collectives: map[string][]jsonComm{}}
	for o := range coll.Operations {
		for _, c := range f[o] {
			comm := jsonComm{bound(c.Ranks.Min), bound(c.Ranks.Max), c.Distribution, []jsonRule{}}
			for _, r := range c.Rules {
				name := append([]string{"ignore"}, Names(o)...)[r.Number]
				comm.Rules = append(comm.Rules, jsonRule{
					bound(r.Sizes.Min), bound(r.Sizes.Max), jsonValue(strconv.Quote(name)), number(int64(r.Fanout)), number(r.Segment), number(int64(r.Window)),
				})
			}
			out.Collectives[o.String()] = append(out.Collectives[o.String()], comm)
		}
	}
	text, _ := json.MarshalIndent(out, "", "  ") // every value above is valid
	return append(text, '\n')
}
