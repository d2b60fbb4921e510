package pmi

import (
	"encoding/base64"
	"errors"
	"fmt"
)

// Courier is a Client whose launcher runs errands: those that package dpm encodes.
type Courier interface {
	// Errand returns the result once the errand is over.
	Errand(errand []byte) (string, error)
}

func (c *remote) Errand(errand []byte) (string, error) {
	if limit := maxCall / 2; len(errand) > limit {
		return "", fmt.Errorf("the request has %d bytes, and mpirun takes %d", len(errand), limit)
	}
	r, err := c.ask(call{Op: "errand", Value: base64.StdEncoding.EncodeToString(errand)})
	result, bad := base64.StdEncoding.DecodeString(r.Value)
	return string(result), errors.Join(err, bad)
}

func (b *Board) errand(text string) (string, error) {
	errand, err := base64.StdEncoding.DecodeString(text)
	courier, ok := b.relay.(Courier)
	if err != nil || !ok {
		return "", errors.New("the launcher cannot run that errand")
	}
	result, err := courier.Errand(errand)
	return base64.StdEncoding.EncodeToString([]byte(result)), err
}
