//go:build ofi && cgo

package pml_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/covey-mpi/covey/mpi"
)

func init() {
	check(os.Setenv("FI_TCP_IFACE", "lo"))
	for _, provider := range []string{"shm", "tcp"} {
		params := []string{"pml=cm", "mtl=ofi", "mtl_ofi_provider_include=" + provider}
		networks = append(networks, setup{name: "ofi-" + provider, params: params})
	}
}

func TestShmProviderKeepsNoFileOnceStarted(t *testing.T) {
	setup{params: []string{"mtl_ofi_provider_include=shm"}}.run(t, 2, func(world *mpi.Comm) {
		check(world.Barrier())
		mine := fmt.Sprintf("/dev/shm/%d:", os.Getpid())
		require(bytes.Contains(must(os.ReadFile("/proc/self/maps")), []byte(mine)), "the provider has mapped no %s*", mine)
		require(len(must(filepath.Glob(mine+"*"))) == 0, "%s* is left", mine)
	})
}
