//go:build !linux || portable

package mtl

import "errors"

func mayOpen(string) error { return errors.ErrUnsupported }
