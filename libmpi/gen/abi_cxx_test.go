package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestTheTablesAgreeWithThePeersVirtualTables(t *testing.T) {
	testenv.Program(t, "g++", "g++")
	eachPeer(t, func(t *testing.T, a *abi, peer testenv.Peer) {
		dump := testenv.Run(t, "g++", append([]string{"-w", "-fsyntax-only", "-fdump-lang-class=stdout", "-include", "mpi.h", "-x", "c++", os.DevNull}, peer.Flags...)...)
		for _, c := range a.classes {
			_, table, found := strings.Cut(dump, "Vtable for MPI::"+c.name+"\n")
			if !found && c.name != "MPI" {
				t.Errorf("the peer has no class %s", c.name)
			}
			table, _, _ = strings.Cut(table, "\n\n")
			table = strings.ReplaceAll(table, "__cxa_pure_virtual", "MPI::Comm::Clone")
			var theirs []string
			for _, m := range regexp.MustCompile(`MPI::`+c.name+`::([A-Z]\w+)`).FindAllStringSubmatch(table, -1) {
				if m[1] != "Clone" || c.name == "Comm" { // the other classes override it
					theirs = append(theirs, m[1])
				}
			}
			want, got := strings.Join(slices.Compact(theirs), " "), strings.ReplaceAll(strings.Join(c.methods, " "), "*", "")
			if found && got != want {
				t.Errorf("%s has\n%s\nand in the peer\n%s", c.name, got, want)
			}
		}
	})
}
