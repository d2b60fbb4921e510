// Package cuda reaches NVIDIA's GPUs through the driver API. It needs cgo, cuda.h and the build
// tag cuda. A job never loads or initializes the driver: it uses the one that the program has
// loaded, whenever that happens.
package cuda

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// Component describes the driver.
var Component = &accelerator.Component{
	Component: param.Component{Name: "cuda", Check: func(*param.Registry) error { return check() }},
	Open:      open,
}
