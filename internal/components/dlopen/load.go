//go:build dlopen && cgo && linux

package dlopen

/*
#cgo CFLAGS: -Wall -Wextra -Werror -Wno-unused-parameter
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include "calls.h"
*/
import "C"

import (
	"debug/elf"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/mpi/mca"
)

// table loads a library, which then stays loaded, and returns its table of functions.
func table(file File) (unsafe.Pointer, error) {
	symbol := "covey_" + file.Framework + "_v1"
	if err := checkExports(file.Path, symbol); err != nil {
		return nil, err
	}
	path, name := C.CString(file.Path), C.CString(symbol)
	defer C.free(unsafe.Pointer(path))
	defer C.free(unsafe.Pointer(name))
	var problem *C.char
	library := C.covey_load(path, &problem)
	if library == nil {
		defer C.free(unsafe.Pointer(problem))
		return nil, errors.New(strings.TrimPrefix(C.GoString(problem), file.Path+": "))
	}
	if address := C.dlsym(library, name); address != nil {
		return address, nil
	}
	return nil, fmt.Errorf("it does not export %s", symbol)
}

var tableSizes = map[string]uint64{"covey_btl_v1": C.sizeof_covey_btl, "covey_mtl_v1": C.sizeof_covey_mtl}

// checkExports reads a library before it is loaded, so that no code runs of one that is meant for another
// version or for Open MPI, and so that one that is cut short does not crash the dynamic linker.
func checkExports(path, symbol string) error {
	library, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("it cannot be read as a shared library: %w", err)
	}
	defer library.Close()
	symbols, err := library.DynamicSymbols()
	if err != nil {
		return fmt.Errorf("it cannot be read as a shared library: %w", err)
	}
	err = fmt.Errorf("it does not export %s", symbol)
	for _, s := range symbols {
		switch {
		case s.Section == elf.SHN_UNDEF:
		case s.Name == symbol && s.Size != tableSizes[symbol]:
			return fmt.Errorf("its %s has %d bytes, and that of covey_mca.h has %d", symbol, s.Size, tableSizes[symbol])
		case s.Name == symbol:
			return nil
		case strings.HasPrefix(s.Name, strings.TrimSuffix(symbol, "1")):
			err = fmt.Errorf("it is for another version of the interface: it exports %s, and this Covey reads %s", s.Name, symbol)
		}
	}
	return err
}

// function is an entry of a table that must not be NULL.
type function struct {
	name    string
	address *[0]byte
}

func require(functions []function) error {
	for _, f := range functions {
		if f.address == nil {
			return fmt.Errorf("its table has no %s", f.name)
		}
	}
	return nil
}

func describe(file File, priority C.int, params *C.covey_param) mca.Info {
	info := mca.Info{Name: file.Name, Priority: int(priority)}
	for p := params; p != nil && p.name != nil; p = (*C.covey_param)(unsafe.Add(unsafe.Pointer(p), C.sizeof_covey_param)) {
		info.Params = append(info.Params, mca.Param{
			Name: C.GoString(p.name), Type: mca.Type(p._type), Default: C.GoString(p.default_value),
			Min: int64(p.min), Max: int64(p.max), Help: C.GoString(p.help),
		})
	}
	return info
}

// module is what a btl and an mtl share.
type module struct {
	frame *C.covey_frame // in C's memory

	// These are from its covey_properties.
	address                        []byte
	descriptor, maxPacket, tagBits int
}

// opening makes the ranks of one process open and close their modules in turn.
var opening sync.Mutex

func (m *module) open(btl *C.covey_btl, mtl *C.covey_mtl, info mca.Info, env mca.Env) error {
	values := unsafe.Slice((*C.covey_value)(C.malloc(C.size_t(len(info.Params)+1)*C.sizeof_covey_value)), len(info.Params)+1)
	defer C.free(unsafe.Pointer(&values[0]))
	for i, p := range info.Params {
		text := C.CString(env.Params[p.Name].Text)
		defer C.free(unsafe.Pointer(text))
		values[i] = C.covey_value{number: C.int64_t(env.Params[p.Name].Number), text: text}
	}
	given := C.covey_env{rank: C.int(env.Rank), size: C.int(env.Size), values: &values[0], named: C.bool(env.Named)}
	for i, b := range env.Key {
		given.key[i] = C.uchar(b)
	}
	m.frame = (*C.covey_frame)(C.calloc(1, C.sizeof_covey_frame))
	if m.frame == nil {
		return errors.New("there is no memory for it")
	}
	m.frame.btl, m.frame.mtl = btl, mtl
	opening.Lock()
	defer opening.Unlock()
	var p C.covey_properties
	err := reason(C.covey_open(m.frame, &given, &p))
	if err == nil && p.address_size > C.COVEY_MAX_ADDRESS {
		C.covey_close(m.frame)
		err = fmt.Errorf("its address has %d bytes, and may have %d", p.address_size, C.COVEY_MAX_ADDRESS)
	}
	if err != nil {
		C.free(unsafe.Pointer(m.frame))
		return err
	}
	m.address = C.GoBytes(unsafe.Pointer(&p.address), C.int(p.address_size))
	m.descriptor, m.maxPacket, m.tagBits = int(p.descriptor), int(min(p.max_packet, 1<<30)), int(p.tag_bits)
	return nil
}

func reason(text *C.char) error {
	if text == nil {
		return nil
	}
	return errors.New(C.GoString(text))
}

func (m *module) Connect(rank int, address []byte) error {
	m.frame.rank = C.int(rank)
	return reason(C.covey_connect(m.frame, unsafe.Pointer(unsafe.SliceData(address)), C.size_t(len(address))))
}

func (m *module) Close() {
	opening.Lock()
	defer opening.Unlock()
	C.covey_close(m.frame)
	C.free(unsafe.Pointer(m.frame))
}

// call calls one of the short functions of calls.h.
func (m *module) call(f unsafe.Pointer) int { return int(goruntime.CallC(f, unsafe.Pointer(m.frame))) }

// at returns the address of data that is on no goroutine's stack, having come through an interface.
func at(data []byte) C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(data)))) }
