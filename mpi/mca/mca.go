// Package mca is for writing components of Covey's Modular Component Architecture in a module of
// your own. It has what all components share, and each package below it is one framework:
//
//   - [github.com/covey-mpi/covey/mpi/mca/coll]: algorithms for collective operations
//   - [github.com/covey-mpi/covey/mpi/mca/btl]: transports that carry packets
//   - [github.com/covey-mpi/covey/mpi/mca/mtl]: networks that match messages with receives
//
// A component's package calls its framework's Register from an init function. A program adds the
// component by importing that package, as it would a database driver. Package
// [github.com/covey-mpi/covey/mpi/mca/mcatest] checks a component against its contract.
//
// Later releases keep these packages compatible. They may add fields to structs, so name the
// fields in a literal. They add no method to an interface that a component implements.
package mca

// Info describes a component.
type Info struct {
	// Name is what users write in --mca FRAMEWORK NAME: a lower-case letter, then such letters,
	// digits and underscores.
	Name string
	// Priority is the default of the parameter FRAMEWORK_NAME_priority, which every component gets.
	// The highest wins, and ties go by name.
	Priority int
	// Params are its other parameters.
	Params []Param
}

// Param describes a parameter, which users set as FRAMEWORK_COMPONENT_NAME.
type Param struct {
	Name     string // spelled as a component's is
	Type     Type
	Default  string // written as a user would write it, such as "64k"
	Min, Max int64  // limits of an Int or a Size, which apply when Max is not 0
	Help     string // what ompi_info shows
}

// Type is the kind of value that a parameter holds.
type Type int

// The types of parameter.
const (
	Int    Type = iota // a whole number
	Size               // a count, never negative; 4k is 4096
	Bool               // true or false
	String             // any text
)

// Value is what a parameter is set to. Covey has checked it against the type and the limits.
type Value struct {
	Number int64 // of an Int or a Size; 0 or 1 for a Bool
	Text   string
}

// Env is what a btl or an mtl is opened with.
type Env struct {
	Rank, Size int              // in the job, as in MPI_COMM_WORLD
	Params     map[string]Value // by Param.Name
	// Named says that the user has listed this component, as in --mca btl self,NAME.
	Named bool
	// Key is a secret that this component shares among the ranks of the job. A transport that
	// other users could reach must use it to tell its peers from strangers.
	Key [32]byte
}

// MaxAddress is the length of the longest address that a btl or an mtl may publish.
const MaxAddress = 512
