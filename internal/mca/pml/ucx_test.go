//go:build ucx && cgo

package pml_test

import "os"

func init() {
	check(os.Setenv("UCX_TLS", "self,sm"))
	networks = append(networks, setup{name: "ucx", params: []string{"pml=ucx"}, dropsExcess: true})
}
