// Package finding holds the mistakes that mpirun --check finds, and folds and prints them. Ranks
// and mpirun share it. It is part of the base and imports only the base.
package finding

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// Topic is that of the reports in which ranks send findings to mpirun, as JSON.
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

// limit is how many different findings a ledger keeps.
const limit = 100

// Ledger folds findings. The zero value is empty.
type Ledger struct {
	entries map[string]*Finding
	full    bool
}

// Add reports whether f told the ledger anything new. The ledger may keep and change f.
func (l *Ledger) Add(f Finding) (news bool) {
	entry := l.entries[f.key()]
	switch {
	case entry == nil && len(l.entries) == limit:
		news, l.full = !l.full, true
		return news
	case entry == nil:
		if l.entries == nil {
			l.entries = map[string]*Finding{}
		}
		for _, p := range f.Parties {
			slices.Sort(p.Ranks)
		}
		l.entries[f.key()] = &f
		return true
	}
	for i, p := range f.Parties {
		ranks := &entry.Parties[i].Ranks
		for _, rank := range p.Ranks {
			if at, known := slices.BinarySearch(*ranks, rank); !known {
				*ranks, news = slices.Insert(*ranks, at, rank), true
			}
		}
	}
	return news
}

// Empty reports whether nothing has been found.
func (l *Ledger) Empty() bool { return len(l.entries) == 0 }

// String lists the findings, in an order that does not depend on when they came.
func (l *Ledger) String() string {
	var out strings.Builder
	switch n := len(l.entries); {
	case l.full:
		fmt.Fprintf(&out, "the check found more than %d mistakes; these came first", n)
	case n == 1:
		out.WriteString("the check found 1 mistake")
	default:
		fmt.Fprintf(&out, "the check found %d mistakes", n)
	}
	for _, key := range slices.Sorted(maps.Keys(l.entries)) {
		f := l.entries[key]
		fmt.Fprintf(&out, "\n\n%s:", f.Problem)
		for _, p := range f.Parties {
			fmt.Fprintf(&out, "\n  %s: %s %s", deadlock.Ranks(p.Ranks), cmp.Or(p.Site, "a call"), p.Did)
		}
	}
	return out.String()
}
