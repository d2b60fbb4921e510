// Package lazy keeps work out of package initialization, which mpirun and every rank pay for as they start.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a constant pattern on its first call.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
