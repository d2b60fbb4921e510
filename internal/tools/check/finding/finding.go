// Package finding is the part of mpirun --check that ranks and mpirun share: the parameter that turns
// it on, and the mistakes that it finds, which a Set folds and prints. It imports only the base.
package finding

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// Enabled is the parameter that mpirun's --check sets.
var Enabled = &param.Param{
	Name: "mpi_check", Type: param.Bool, Default: "false", Level: param.UserBasic, Scope: param.AllEqual,
	Help: "Whether ranks look for mistakes in the program's use of MPI, as with mpirun --check.",
}

// Topic names the reports in which ranks send findings to mpirun, as JSON.
const Topic = "check"

// Finding is one mistake.
type Finding struct {
	Problem string
	Parties []Party
}

// Party is the ranks of the job that did one thing at one place.
type Party struct {
	Ranks []int
	Site  string // such as "MPI_Send at ring.c:12"
	Did   string // such as "sends MPI_INT"
}

// key is the same for findings that differ only in their ranks.
func (f *Finding) key() string {
	key := f.Problem
	for _, p := range f.Parties {
		key += "\n" + p.Site + "\n" + p.Did
	}
	return key
}

// limit is how many different findings a Set keeps.
const limit = 100

// Set holds findings, and folds those that differ only in their ranks into one. The zero value is empty.
type Set struct {
	entries map[string]*Finding
	full    bool
}

// Add reports whether f changed the set. The set may keep and change f.
func (s *Set) Add(f Finding) (changed bool) {
	entry := s.entries[f.key()]
	switch {
	case entry == nil && len(s.entries) == limit:
		changed, s.full = !s.full, true
		return changed
	case entry == nil:
		if s.entries == nil {
			s.entries = map[string]*Finding{}
		}
		for _, p := range f.Parties {
			slices.Sort(p.Ranks)
		}
		s.entries[f.key()] = &f
		return true
	}
	for i, p := range f.Parties {
		ranks := &entry.Parties[i].Ranks
		for _, rank := range p.Ranks {
			if at, known := slices.BinarySearch(*ranks, rank); !known {
				*ranks, changed = slices.Insert(*ranks, at, rank), true
			}
		}
	}
	return changed
}

// Receive adds the finding in a rank's report.
func (s *Set) Receive(report string) error {
	var f Finding
	if err := json.Unmarshal([]byte(report), &f); err != nil {
		return fmt.Errorf("a rank's finding cannot be read: %w", err)
	}
	s.Add(f)
	return nil
}

// Amend adds the findings to mpirun's exit status and message, however the job ended.
func (s *Set) Amend(status int, err error) (int, error) {
	switch {
	case s.Empty():
		return status, err
	case err == nil:
		return max(status, 1), errors.New(s.String())
	}
	return max(status, 1), fmt.Errorf("%w\nmpirun: %v", err, s)
}

// Empty reports whether nothing has been found.
func (s *Set) Empty() bool { return len(s.entries) == 0 }

// String lists the findings, in an order that does not depend on when they came.
func (s *Set) String() string {
	var out strings.Builder
	switch n := len(s.entries); {
	case s.full:
		fmt.Fprintf(&out, "the check found more than %d mistakes; these came first", n)
	case n == 1:
		out.WriteString("the check found 1 mistake")
	default:
		fmt.Fprintf(&out, "the check found %d mistakes", n)
	}
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		f := s.entries[key]
		fmt.Fprintf(&out, "\n\n%s:", f.Problem)
		for _, p := range f.Parties {
			fmt.Fprintf(&out, "\n  %s: %s %s", deadlock.Ranks(p.Ranks), cmp.Or(p.Site, "a call"), p.Did)
		}
	}
	return out.String()
}
