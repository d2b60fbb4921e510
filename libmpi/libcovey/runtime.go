package main

// The functions that runtime.c stands in for. Frame pointers let perf follow a call through cgo.

// #cgo LDFLAGS: -Wl,--wrap=pthread_create -Wl,--wrap=pthread_attr_getstacksize -Wl,--wrap=x_cgo_getstackbound -Wl,--wrap=mmap
// #cgo CFLAGS: -fno-omit-frame-pointer
import "C"
