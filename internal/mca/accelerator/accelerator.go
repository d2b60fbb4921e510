// Package accelerator is the framework of drivers for GPU memory, which the processor cannot
// touch. It and its components import only the base.
//
// A driver belongs to the process and not to a rank, so any thread may call anything here but a
// Queue, with no lock held.
package accelerator

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/param"
)

// Module is an open driver.
type Module interface {
	// Locate returns the allocation that holds an address. Its Device is nil for any memory that
	// the processor can touch, and for a bad address.
	Locate(address uintptr) (Allocation, error)
	// Alert returns the address of a word that stays zero for as long as Locate would find nothing,
	// so that a caller can skip Locate. The address may change with each call of Locate.
	Alert() *uintptr
	// Kinds names the driver's memory as mpi_memory_alloc_kinds does.
	Kinds() []string
}

// Allocation is a block of a device's memory, as the program allocated it.
type Allocation struct {
	Device     *Device
	Base, Size uintptr
	ID         uint64 // no other allocation of the process ever has it, though one may have its Base
}

// Direction says where a copy goes. A device's copies in one direction complete in order.
type Direction int

// The directions.
const (
	ToHost Direction = iota
	ToDevice
	Across // from device memory to device memory
	directions
)

// Rows is Count blocks of Width bytes in device memory, which start Pitch bytes apart.
type Rows struct {
	Address             uintptr
	Width, Count, Pitch int64
}

// Event is a driver's mark in a sequence of copies.
type Event uintptr

// Handle is the name by which another process can map an allocation.
type Handle [64]byte

// Context is a driver's interface to one device.
type Context interface {
	// Pin returns host memory that the device can copy by itself. It is never freed.
	Pin(size int) ([]byte, error)
	NewEvent() (Event, error)
	// Start begins a copy between rows and their packed form, which is the source unless the
	// direction is ToHost.
	Start(d Direction, rows Rows, packed uintptr) error
	// Record places e after the copies that have been started in a direction.
	Record(d Direction, e Event) error
	// Reached reports whether the copies before e are complete, and can wait until they are.
	Reached(e Event, wait bool) (bool, error)

	// Allocate returns memory on the device that can be exported. It is never freed.
	Allocate(size int) (uintptr, error)
	// Export returns the handle of the allocation that starts at base.
	Export(base uintptr) (Handle, error)
	// Map returns where another process's allocation starts in this one.
	Map(h Handle) (uintptr, error)
	Unmap(base uintptr)

	// Place describes the allocation that holds an address, so that a network library can use it where it is.
	Place(address uintptr) (Place, error)
}

// Place is an allocation as a network library needs to know it.
type Place struct {
	Allocation
	Ordinal int // CUDA's number of the device
	// A thread calls the library between two C functions: int enter(Context, int *saved), which returns 0 unless it
	// fails, and void leave(saved).
	Context, Enter, Leave uintptr
}

// Component is a driver that can be opened.
type Component struct {
	param.Component
	// Open returns a module, or the reason to decline. It loads nothing.
	Open func() (Module, error)
}

// Name is the framework's name.
const Name = "accelerator"

// Framework describes the components, and one named null that takes all memory for the host's.
func Framework(components []*Component) *param.Framework {
	return param.NewFramework(Name, append(slices.Clip(components), null))
}

// Select opens a driver, or the null component if there is none.
func Select(params *param.Registry, components []*Component) (Module, error) {
	offers, err := param.Rank(params, Name, append(slices.Clip(components), null), func(c *Component, _ bool) (param.Offer[Module], error) {
		module, err := c.Open()
		if c == null {
			return param.Offer[Module]{Module: module}, err
		}
		return param.Offer[Module]{Module: module, Priority: 1}, err
	})
	if err != nil {
		return nil, err
	}
	return offers[0].Module, nil
}

var null = &Component{Component: param.Component{Name: "null"}, Open: func() (Module, error) { return none{}, nil }}

type none struct{}

func (none) Locate(uintptr) (Allocation, error) { return Allocation{}, nil }
func (none) Alert() *uintptr                    { return new(uintptr) }
func (none) Kinds() []string                    { return nil }
