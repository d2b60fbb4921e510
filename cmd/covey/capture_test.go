//go:build linux && !portable

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// capture is the scripts' command "capture INTERFACE PATTERN COMMAND...". It counts a pattern in the
// packets that cross an interface of a script's host while a command runs.
func capture() {
	if err := runCaptured(os.Args[1], []byte(os.Args[2]), os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, "capture:", err)
		os.Exit(1)
	}
}

func runCaptured(name string, pattern []byte, command []string) error {
	if _, err := os.Stat("/run/net-a"); err != nil {
		return errors.New("it runs only on one of a script's hosts")
	}
	device, err := net.InterfaceByName(name)
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	everything := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	err = errors.Join( // the socket holds all the packets until the command has ended
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 256<<20),
		unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: everything, Ifindex: device.Index}))
	if err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	total, found, packet := 0, 0, make([]byte, 1<<20)
	for n, err := unix.Read(socket, packet); err == nil; n, err = unix.Read(socket, packet) {
		total, found = total+n, found+bytes.Count(packet[:n], pattern)
	}
	fmt.Printf("%d bytes captured, with %d of the pattern\n", total, found)
	return nil
}
