package doctor

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestDevicesAreListedWithTheirDriverAndState(t *testing.T) {
	root := fstest.MapFS{
		"sys/class/infiniband/ibp59s0/device/driver":       {Mode: fs.ModeSymlink, Data: []byte("../../bus/pci/drivers/mlx5_core")},
		"sys/class/infiniband/ibp59s0/ports/1/state":       {Data: []byte("4: ACTIVE\n")},
		"sys/class/infiniband/ibp59s0/ports/1/link_layer":  {Data: []byte("InfiniBand\n")},
		"sys/class/infiniband/ibp59s0/ports/1/rate":        {Data: []byte("200 Gb/sec (4X HDR)\n")},
		"sys/class/infiniband/ibp59s0/ports/2/state":       {Data: []byte("1: DOWN\n")},
		"sys/class/cxi/cxi0":                               {Mode: fs.ModeDir},
		"proc/driver/nvidia/gpus/0000:3b:00.0/information": {Data: []byte("Model: \t\t NVIDIA H100\nIRQ: 9\n")},
	}
	want := []string{
		"RDMA port ibp59s0:1: driver mlx5_core, InfiniBand, ACTIVE, 200 Gb/sec (4X HDR)",
		"RDMA port ibp59s0:2: driver mlx5_core, DOWN",
		"the RDMA devices cannot be opened, since /dev/infiniband has none; a container must be given them",
		"Slingshot card cxi0: present",
		"GPU 0000:3b:00.0: NVIDIA H100",
	}
	if got := devices(root)[len(interfaces(root)):]; !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}
