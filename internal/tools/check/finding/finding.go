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

// Severity says how much a finding matters.
type Severity int

// The severities. Only a Mistake fails the job.
const (
	Mistake Severity = iota
	Warning          // MPI allows it, but it is seldom meant
	Note             // it is often meant, and may explain why runs differ
)

var severities = [...]string{Mistake: "mistake", Warning: "warning", Note: "note"}

// Finding is one thing that the check has found.
type Finding struct {
	Problem  string
	Parties  []Party
	Severity Severity
}

// Party is the ranks of the job that did one thing at one place.
type Party struct {
	Ranks []int
	Site  string // such as "MPI_Send at ring.c:12"
	Did   string // such as "sends MPI_INT"
}

// key is the same for findings that differ only in their ranks.
func (f *Finding) key() string {
	key := fmt.Sprint(f.Severity, f.Problem)
	for _, p := range f.Parties {
		key += "\n" + p.Site + "\n" + p.Did
	}
	return key
}

// limit is how many different findings of each severity a Set keeps.
const limit = 100

// Set holds findings, and folds those that differ only in their ranks into one. The zero value is empty.
type Set struct {
	entries map[string]*Finding
	counts  [len(severities)]int // one past the limit says that there were more
}

// Add reports whether f changed the set. The set may keep and change f.
func (s *Set) Add(f Finding) (changed bool) {
	entry := s.entries[f.key()]
	switch {
	case entry == nil && s.counts[f.Severity] >= limit:
		changed = s.counts[f.Severity] == limit
		s.counts[f.Severity] = limit + 1
		return changed
	case entry == nil:
		s.counts[f.Severity]++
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
	if uint(f.Severity) >= uint(len(severities)) {
		return fmt.Errorf("a rank's finding has the unknown severity %d", f.Severity)
	}
	s.Add(f)
	return nil
}

// Amend adds the findings to mpirun's exit status and message, however the job ended.
func (s *Set) Amend(status int, err error) (int, error) {
	if s.HasMistakes() {
		status = max(status, 1)
	}
	switch {
	case s.Empty():
		return status, err
	case err == nil:
		return status, errors.New(s.String())
	}
	return status, fmt.Errorf("%w\nmpirun: %v", err, s)
}

// HasMistakes reports whether the job has failed the check.
func (s *Set) HasMistakes() bool { return s.counts[Mistake] > 0 }

// Empty reports whether nothing has been found.
func (s *Set) Empty() bool { return len(s.entries) == 0 }

// String lists the findings, in an order that does not depend on when they came.
func (s *Set) String() string {
	var out strings.Builder
	var counts []string
	for severity, n := range s.counts {
		switch noun := severities[severity]; {
		case n > limit:
			counts = append(counts, fmt.Sprintf("more than %d %ss", limit, noun))
		case n > 1:
			counts = append(counts, fmt.Sprintf("%d %ss", n, noun))
		case n == 1:
			counts = append(counts, "1 "+noun)
		}
	}
	out.WriteString("the check found " + strings.Join(counts, " and "))
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		f := s.entries[key]
		fmt.Fprintf(&out, "\n\n%s%s:", [...]string{Warning: "Warning. ", Note: "Note. "}[f.Severity], f.Problem)
		for _, p := range f.Parties {
			fmt.Fprintf(&out, "\n  %s: %s %s", deadlock.Ranks(p.Ranks), cmp.Or(p.Site, "a call"), p.Did)
		}
	}
	return out.String()
}
