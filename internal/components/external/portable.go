//go:build !linux || portable

package external

import "errors"

func (*transport) watch() error { return errors.New("only Linux can; call wake instead") }
func (*transport) unwatch()     {}
