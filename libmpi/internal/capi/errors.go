package capi

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// latest holds the last message of each class. An error code is just its class, since programs
// compare the two, so MPI_Error_string finds the details here.
var latest [errs.Classes]atomic.Pointer[string]

// otherClasses has the strings of the standard's codes that no call outside the tool interface returns.
var otherClasses = map[int]string{
	abiTErrCannotInit:      "MPI_T_ERR_CANNOT_INIT: the tool interface cannot be initialized now",
	abiTErrNotAccessible:   "MPI_T_ERR_NOT_ACCESSIBLE: the information is not available now",
	abiTErrNotInitialized:  "MPI_T_ERR_NOT_INITIALIZED: the tool interface is not initialized",
	abiTErrNotSupported:    "MPI_T_ERR_NOT_SUPPORTED: the tool interface does not support the request",
	abiTErrMemory:          "MPI_T_ERR_MEMORY: the tool interface is out of memory",
	abiTErrInvalid:         "MPI_T_ERR_INVALID: invalid argument or use of the tool interface",
	abiTErrInvalidIndex:    "MPI_T_ERR_INVALID_INDEX: no such index",
	abiTErrInvalidItem:     "MPI_T_ERR_INVALID_ITEM: no such item in the enumeration",
	abiTErrInvalidSession:  "MPI_T_ERR_INVALID_SESSION: invalid session of performance variables",
	abiTErrInvalidHandle:   "MPI_T_ERR_INVALID_HANDLE: invalid handle of the tool interface",
	abiTErrInvalidName:     "MPI_T_ERR_INVALID_NAME: no variable, category or event has that name",
	abiTErrOutOfHandles:    "MPI_T_ERR_OUT_OF_HANDLES: no handle is left",
	abiTErrOutOfSessions:   "MPI_T_ERR_OUT_OF_SESSIONS: no session of performance variables is left",
	abiTErrCvarSetNotNow:   "MPI_T_ERR_CVAR_SET_NOT_NOW: the control variable cannot be set now",
	abiTErrCvarSetNever:    "MPI_T_ERR_CVAR_SET_NEVER: the control variable can no longer be set",
	abiTErrPvarNoWrite:     "MPI_T_ERR_PVAR_NO_WRITE: the performance variable cannot be written or reset",
	abiTErrPvarNoStartstop: "MPI_T_ERR_PVAR_NO_STARTSTOP: the performance variable cannot be started or stopped",
	abiTErrPvarNoAtomic:    "MPI_T_ERR_PVAR_NO_ATOMIC: the performance variable cannot be read and reset at once",
	abiErrLastcode:         "MPI_ERR_LASTCODE: the last of the standard's error codes",
}

// addedCode is an error class or code of the program's own.
type addedCode struct {
	class   int     // a class's is itself
	message *string // nil until it is set
	codes   int     // in a class
}

const firstAddedCode = abiErrLastcode + 1

var added struct {
	sync.Mutex
	codes []*addedCode // from firstAddedCode on; nil where one was removed
}

// addedAs needs added's mutex.
func addedAs(code int) *addedCode {
	if i := code - firstAddedCode; i >= 0 && i < len(added.codes) {
		return added.codes[i]
	}
	return nil
}

// decodeError returns the class and the message of any error code.
func decodeError(code int) (class int, message string, err error) {
	if errs.Class(code).Standard() {
		return code, errs.Class(code).Error(), nil
	}
	if message, ok := otherClasses[code]; ok {
		return code, message, nil
	}
	added.Lock()
	defer added.Unlock()
	switch a := addedAs(code); {
	case a == nil:
		return 0, "", errs.New(errs.Arg, "errorcode is %d, which is no error code", code)
	case a.message == nil:
		return a.class, "", nil
	default:
		return a.class, *a.message, nil
	}
}

func describeCode(code int) string {
	if _, message, _ := decodeError(code); message != "" {
		return message
	}
	return fmt.Sprint("error code ", code)
}

func (*call) mpiErrorClass(code int, out *int32) error {
	class, _, err := decodeError(code)
	if err != nil {
		return err
	}
	return store(out, int32(class))
}

func (*call) mpiErrorString(code int, out text, length *int32) error {
	_, message, err := decodeError(code)
	if err != nil {
		return err
	}
	if errs.Class(code).Standard() && latest[code].Load() != nil {
		message += "; most recently in " + *latest[code].Load()
	}
	return store(length, out.set(message, abiMaxErrorString))
}

// addCode needs added's mutex.
func addCode(class int, out *int32) error {
	added.codes = append(added.codes, &addedCode{class: class})
	return store(out, int32(firstAddedCode+len(added.codes)-1))
}

func (*call) mpiAddErrorClass(out *int32) error {
	added.Lock()
	defer added.Unlock()
	class := firstAddedCode + len(added.codes)
	lastUsedCode.Store(int32(class))
	return addCode(class, out)
}

func (*call) mpiAddErrorCode(class int, out *int32) error {
	added.Lock()
	defer added.Unlock()
	if a := addedAs(class); a != nil && a.class == class {
		a.codes++
	} else if !errs.Class(class).Standard() || class == 0 {
		return errs.New(errs.Arg, "errorclass is %d, which is no error class", class)
	}
	return addCode(class, out)
}

// changeAdded applies a change to the code in argument 0, with added's mutex held.
func (c *call) changeAdded(code int, change func(*addedCode)) error {
	added.Lock()
	defer added.Unlock()
	if a := addedAs(code); a != nil {
		change(a)
	} else {
		c.fail(errs.Arg, 0, "is %d, which the program has not added", code)
	}
	return c.err
}

func (c *call) mpiAddErrorString(code int, message string) error {
	if len(message) > abiMaxErrorString {
		return errs.New(errs.Arg, "string has %d characters, which is more than %d", len(message), abiMaxErrorString)
	}
	return c.changeAdded(code, func(a *addedCode) { a.message = &message })
}

func (c *call) mpiRemoveErrorString(code int) error {
	return c.changeAdded(code, func(a *addedCode) {
		if a.message == nil {
			c.fail(errs.Arg, 0, "is %d, which has no string", code)
		}
		a.message = nil
	})
}

func (c *call) mpiRemoveErrorCode(code int) error   { return c.removeCode(code, false) }
func (c *call) mpiRemoveErrorClass(class int) error { return c.removeCode(class, true) }

func (c *call) removeCode(code int, isClass bool) error {
	return c.changeAdded(code, func(a *addedCode) {
		switch {
		case isClass != (a.class == code):
			c.fail(errs.Arg, 0, "is %d, but this call is for the other of class and code", code)
		case a.message != nil || a.codes > 0:
			c.fail(errs.Arg, 0, "is %d, which still has a string or codes", code)
		default:
			if class := addedAs(a.class); class != nil {
				class.codes--
			}
			added.codes[code-firstAddedCode] = nil
			trimCodes()
		}
	})
}

// trimCodes frees the highest numbers for reuse. It needs added's mutex.
func trimCodes() {
	for n := len(added.codes); n > 0 && added.codes[n-1] == nil; n-- {
		added.codes = added.codes[:n-1]
	}
	last := abiErrLastcode
	for i, a := range slices.Backward(added.codes) {
		if a != nil && a.class == firstAddedCode+i {
			last = a.class
			break
		}
	}
	lastUsedCode.Store(int32(last))
}
