//go:build ofi && cgo

package soak

func init() {
	const ofi = "--mca pml cm --mca mtl ofi --mca osc pt2pt -x FI_TCP_IFACE=lo --mca mtl_ofi_provider_include "
	transports = append(transports, transport{"ofi-shm", ofi + "shm"}, transport{"ofi-tcp", ofi + "tcp"})
}
