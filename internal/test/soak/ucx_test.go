//go:build ucx && cgo

package soak

func init() { transports = append(transports, transport{"ucx", "--mca pml ucx -x UCX_TLS=self,sm"}) }
