//go:build !linux || portable

package ports

import "errors"

func socketPair() ([2]int, error) { return [2]int{}, errors.New("jobs can be spawned only on Linux") }
