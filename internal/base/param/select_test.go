package param_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
)

type tree struct {
	param.Component
	priority     int // below zero, it declines
	open, closed bool
}

func (c *tree) Close() { c.closed = true }

func trees() []*tree {
	return []*tree{
		{Component: param.Component{Name: "ash"}, priority: 10},
		{Component: param.Component{Name: "birch", Aliases: []string{"betula"}}, priority: 30},
		{Component: param.Component{Name: "cedar"}, priority: 30},
		{Component: param.Component{Name: "dead"}, priority: -1},
	}
}

func selectTree(all []*tree, log *strings.Builder, params ...string) (string, error) {
	var environ []string
	for _, setting := range params {
		environ = append(environ, param.EnvPrefix+setting)
	}
	r, err := param.Load([]*param.Framework{param.NewFramework("tree", all)}, environ)
	if err != nil {
		return "", err
	}
	r.Log = log
	offer, err := param.Select(r, "tree", all, func(c *tree, _ bool) (param.Offer[*tree], error) {
		if c.open = c.priority >= 0; !c.open {
			return param.Offer[*tree]{}, errors.New("it has no leaves")
		}
		return param.Offer[*tree]{Module: c, Priority: c.priority}, nil
	})
	return offer.Name, err
}

// inOrder returns permutation number n of the list.
func inOrder(list []*tree, n int) (result []*tree) {
	for len(list) > 0 {
		i := n % len(list)
		n /= len(list)
		result = append(result, list[i])
		list = slices.Delete(list, i, i+1)
	}
	return result
}

func TestSelectionIsTheSameInEveryOrder(t *testing.T) {
	for list, want := range map[string]string{
		"": "birch", "ash": "ash", "ash,cedar": "cedar", "cedar, Birch": "birch", "betula,ash": "birch", "dead,ash": "ash",
		"^birch": "cedar", "^betula,cedar": "ash", "^ucx": "birch",
	} {
		for n := range 24 {
			all := inOrder(trees(), n)
			if got, err := selectTree(all, nil, "tree="+list); got != want || err != nil {
				t.Fatalf("tree=%s in order %d gives %q, %v", list, n, got, err)
			}
			for _, c := range all {
				if (c.open && !c.closed) != (c.Name == want) {
					t.Fatalf("tree=%s leaves %+v", list, c)
				}
			}
		}
	}
}

func TestImpossibleSelectionSaysWhy(t *testing.T) {
	for list, parts := range map[string][]string{
		"oak":              {`no tree component "oak"`, "ash, birch, cedar, dead", "environment"},
		"brich":            {"did you mean birch?"},
		"ash,^birch":       {"^ goes once"},
		"dead":             {"dead declined: it has no leaves", "ash is left out by tree=dead"},
		"^ash,birch,cedar": {"no tree component can run"},
	} {
		_, err := selectTree(trees(), nil, "tree="+list)
		wantError(t, err, parts...)
	}
}

func TestVerboseSelectionAccountsForEveryComponent(t *testing.T) {
	const want = "tree: birch is usable with priority 30; ash is usable with priority 10; " +
		"cedar is left out by tree=^cedar; dead declined: it has no leaves\n"
	var log strings.Builder
	if _, err := selectTree(trees(), &log, "tree=^cedar", "tree_base_verbose=1"); err != nil || log.String() != want {
		t.Errorf("%q, %v", log.String(), err)
	}
}
