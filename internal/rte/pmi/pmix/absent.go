//go:build !pmix || !cgo

package pmix

import "errors"

// Open says what this build lacks.
func Open() (Client, error) {
	return nil, errors.New("it offers PMIx, and this program was built without that (it needs libpmix-dev, cgo and -tags pmix)")
}
