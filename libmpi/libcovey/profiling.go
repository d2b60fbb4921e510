//go:build profiling

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"time"
)

// For make profile. A C program's exit runs no Go code, so each short stretch gets a file of its own.
func init() {
	go func() {
		for stretch := 0; ; stretch++ {
			if err := record(fmt.Sprintf("%d-%d.prof", os.Getpid(), stretch)); err != nil {
				log.Fatal(err)
			}
		}
	}()
}

func record(name string) error {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	time.Sleep(150 * time.Millisecond)
	pprof.StopCPUProfile()
	return os.WriteFile(name, profile.Bytes(), 0o666)
}
