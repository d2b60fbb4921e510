// Package registry holds the components that packages have registered through mpi/mca. It stands
// between those packages and internal/components, so that the list is no part of their interface.
package registry

import "sync"

type key struct{ framework, name string }

var (
	mu         sync.Mutex // guards the two below
	components []any
	taken      = map[key]bool{}
)

// Add records a component. It panics if its framework has one of that name.
func Add(framework, name string, component any) {
	mu.Lock()
	defer mu.Unlock()
	if taken[key{framework, name}] {
		panic("mca: " + framework + " " + name + " is registered twice")
	}
	taken[key{framework, name}] = true
	components = append(components, component)
}

// List returns the components of one framework, which is known by their type.
func List[C any]() (list []C) {
	mu.Lock()
	defer mu.Unlock()
	for _, component := range components {
		if c, ok := component.(C); ok {
			list = append(list, c)
		}
	}
	return list
}
