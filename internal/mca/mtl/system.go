//go:build linux && !portable

package mtl

import "golang.org/x/sys/unix"

func mayOpen(device string) error { return unix.Access(device, unix.R_OK|unix.W_OK) }
