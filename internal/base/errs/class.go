package errs

import (
	"strconv"
	"strings"
)

//go:generate go run golang.org/x/tools/cmd/stringer@v0.54.0 -type Class -linecomment

// Class is an MPI error class. Its values are those of the standard ABI.
type Class int

// The standard's error classes. The comment on each is its text, and starts with its name in C.
const (
	Success              Class = iota // MPI_SUCCESS: no error
	Buffer                            // MPI_ERR_BUFFER: invalid buffer
	Count                             // MPI_ERR_COUNT: invalid count
	Type                              // MPI_ERR_TYPE: invalid datatype
	Tag                               // MPI_ERR_TAG: invalid tag
	Comm                              // MPI_ERR_COMM: invalid communicator
	Rank                              // MPI_ERR_RANK: invalid rank
	Request                           // MPI_ERR_REQUEST: invalid request
	Root                              // MPI_ERR_ROOT: invalid root
	Group                             // MPI_ERR_GROUP: invalid group
	Op                                // MPI_ERR_OP: invalid reduction operation
	Topology                          // MPI_ERR_TOPOLOGY: invalid topology
	Dims                              // MPI_ERR_DIMS: invalid dimensions
	Arg                               // MPI_ERR_ARG: invalid argument
	Unknown                           // MPI_ERR_UNKNOWN: unknown error
	Truncate                          // MPI_ERR_TRUNCATE: message longer than the receive buffer
	Other                             // MPI_ERR_OTHER: error of no other class
	Intern                            // MPI_ERR_INTERN: internal error
	Pending                           // MPI_ERR_PENDING: request still pending
	InStatus                          // MPI_ERR_IN_STATUS: the error is in the statuses
	Access                            // MPI_ERR_ACCESS: permission denied
	Amode                             // MPI_ERR_AMODE: invalid file access mode
	Assert                            // MPI_ERR_ASSERT: invalid assertion
	BadFile                           // MPI_ERR_BAD_FILE: invalid file name
	Base                              // MPI_ERR_BASE: invalid base address
	Conversion                        // MPI_ERR_CONVERSION: a data conversion function failed
	Disp                              // MPI_ERR_DISP: invalid displacement
	DupDatarep                        // MPI_ERR_DUP_DATAREP: data representation already registered
	FileExists                        // MPI_ERR_FILE_EXISTS: file exists
	FileInUse                         // MPI_ERR_FILE_IN_USE: file in use
	File                              // MPI_ERR_FILE: invalid file handle
	InfoKey                           // MPI_ERR_INFO_KEY: invalid info key
	InfoNokey                         // MPI_ERR_INFO_NOKEY: no such info key
	InfoValue                         // MPI_ERR_INFO_VALUE: invalid info value
	Info                              // MPI_ERR_INFO: invalid info object
	IO                                // MPI_ERR_IO: input or output error
	Keyval                            // MPI_ERR_KEYVAL: invalid attribute key
	Locktype                          // MPI_ERR_LOCKTYPE: invalid lock type
	Name                              // MPI_ERR_NAME: no such service name
	NoMem                             // MPI_ERR_NO_MEM: out of memory
	NotSame                           // MPI_ERR_NOT_SAME: ranks disagree on a collective call
	NoSpace                           // MPI_ERR_NO_SPACE: no space left
	NoSuchFile                        // MPI_ERR_NO_SUCH_FILE: no such file
	Port                              // MPI_ERR_PORT: invalid port name
	Quota                             // MPI_ERR_QUOTA: quota exceeded
	ReadOnly                          // MPI_ERR_READ_ONLY: read-only file
	RMAAttach                         // MPI_ERR_RMA_ATTACH: memory cannot be attached
	RMAConflict                       // MPI_ERR_RMA_CONFLICT: conflicting window accesses
	RMARange                          // MPI_ERR_RMA_RANGE: access outside the window
	RMAShared                         // MPI_ERR_RMA_SHARED: memory cannot be shared
	RMASync                           // MPI_ERR_RMA_SYNC: wrong window synchronisation
	Service                           // MPI_ERR_SERVICE: invalid service name
	Size                              // MPI_ERR_SIZE: invalid size
	Spawn                             // MPI_ERR_SPAWN: processes could not be spawned
	UnsupportedDatarep                // MPI_ERR_UNSUPPORTED_DATAREP: unsupported data representation
	UnsupportedOperation              // MPI_ERR_UNSUPPORTED_OPERATION: unsupported operation
	Win                               // MPI_ERR_WIN: invalid window
	RMAFlavor                         // MPI_ERR_RMA_FLAVOR: wrong kind of window
	ProcAborted                       // MPI_ERR_PROC_ABORTED: a peer has failed
	ValueTooLarge                     // MPI_ERR_VALUE_TOO_LARGE: value too large to store
	Session                           // MPI_ERR_SESSION: invalid session
	Errhandler                        // MPI_ERR_ERRHANDLER: invalid error handler
	ABI                               // MPI_ERR_ABI: invalid ABI setting
)

// The classes of fault tolerance. The standard ABI has no values for them, so these are MPICH's.
const (
	ProcFailed        Class = 101 + iota // MPIX_ERR_PROC_FAILED: a process has been lost
	ProcFailedPending                    // MPIX_ERR_PROC_FAILED_PENDING: a possible sender has been lost, and the request is still pending
	Revoked                              // MPIX_ERR_REVOKED: the communicator has been revoked
)

// Classes is greater than every predefined class.
const Classes = Revoked + 1

// Standard reports whether c is predefined. Programs may add others.
func (c Class) Standard() bool { return c >= 0 && c <= ABI || c >= ProcFailed && c < Classes }

// Name returns the name of c in C, such as MPI_ERR_RANK.
func (c Class) Name() string {
	name, _, _ := strings.Cut(c.Error(), ":")
	return name
}

func (c Class) Error() string {
	if !c.Standard() {
		return "error code " + strconv.Itoa(int(c))
	}
	return c.String()
}
