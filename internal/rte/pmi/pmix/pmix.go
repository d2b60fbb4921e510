//go:build pmix && cgo

package pmix

/*
#cgo LDFLAGS: -Wl,--as-needed -ldl
#cgo pkg-config: pmix
#include <stdlib.h>
#include "calls.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

type client struct{ rank, size C.uint32_t }

// Open loads the library and joins the job that the process's environment describes.
func Open() (Client, error) {
	if problem := C.covey_pmix_load(); problem != nil {
		return nil, errors.New("it offers PMIx, and " + C.GoString(problem))
	}
	c := &client{}
	return c, check("PMIx_Init", C.covey_pmix_init(&c.rank, &c.size))
}

func check(call string, status C.int) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s failed: %s", call, C.GoString(C.covey_pmix_error(status)))
}

func (c *client) Place() (rank, size int) { return int(c.rank), int(c.size) }

func (c *client) Name() string { return C.GoString(C.covey_pmix_namespace()) }

func (c *client) Put(key, value string) error {
	cKey, cValue := C.CString("covey."+key), C.CString(value)
	defer C.free(unsafe.Pointer(cKey))
	defer C.free(unsafe.Pointer(cValue))
	return check("PMIx_Put", C.covey_pmix_put(cKey, cValue))
}

func (c *client) Get(rank int, key string) (string, error) {
	cKey := C.CString("covey." + key)
	defer C.free(unsafe.Pointer(cKey))
	var value *C.char
	err := check("PMIx_Get", C.covey_pmix_get(C.uint32_t(rank), cKey, &value))
	defer C.free(unsafe.Pointer(value))
	return C.GoString(value), err
}

func (c *client) Fence() error     { return check("PMIx_Fence", C.covey_pmix_fence()) }
func (c *client) Finalize() error  { return check("PMIx_Finalize", C.covey_pmix_finalize()) }
func (c *client) Abort(status int) { C.covey_pmix_abort(C.int(status)) }
