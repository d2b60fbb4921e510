package pmi

import (
	"encoding/base64"
	"errors"
	"fmt"
)

// Courier is a Client whose launcher runs commands: those that package dpm encodes.
type Courier interface {
	// Command returns the result once the command is over.
	Command(command []byte) (string, error)
}

func (c *remote) Command(command []byte) (string, error) {
	if limit := maxCall / 2; len(command) > limit {
		return "", fmt.Errorf("the request has %d bytes, and mpirun takes %d", len(command), limit)
	}
	r, err := c.ask(call{Op: "command", Value: base64.StdEncoding.EncodeToString(command)})
	result, bad := base64.StdEncoding.DecodeString(r.Value)
	return string(result), errors.Join(err, bad)
}

func (b *Board) command(text string) (string, error) {
	command, err := base64.StdEncoding.DecodeString(text)
	courier, ok := b.relay.(Courier)
	if err != nil || !ok {
		return "", errors.New("the launcher cannot run that command")
	}
	result, err := courier.Command(command)
	return base64.StdEncoding.EncodeToString([]byte(result)), err
}
