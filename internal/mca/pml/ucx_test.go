//go:build ucx && cgo

package pml_test

import "os"

func init() {
	check(os.Setenv("UCX_TLS", "self,sm"))
	check(os.Setenv("UCX_MEM_EVENTS", "yes")) // as with a device, so that the tests pass through the cache's guard
	networks = append(networks, setup{name: "ucx", params: []string{"pml=ucx"}, dropsExcess: true})
}
