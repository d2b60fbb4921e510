package launch

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// noteFinding takes a rank's report under --check.
func (h *head) noteFinding(text string) {
	var f finding.Finding
	if err := json.Unmarshal([]byte(text), &f); err != nil {
		h.failOn(fmt.Errorf("a rank's finding cannot be read: %w", err))
		return
	}
	h.findings.Add(f)
}

// withFindings adds them to the outcome of a job, however it ended.
func (h *head) withFindings(status int, err error) (int, error) {
	switch {
	case h.findings.Empty():
		return status, err
	case err == nil:
		return max(status, 1), errors.New(h.findings.String())
	}
	return max(status, 1), fmt.Errorf("%w\nmpirun: %v", err, &h.findings)
}
