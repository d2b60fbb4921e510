package pmi

import "fmt"

// Reporter is a Client that can tell mpirun more than other launchers would understand.
type Reporter interface {
	// Report returns once mpirun is sure to get the text before it learns of the rank's exit.
	Report(topic, text string) error
}

// Surveyed is a Client that mpirun can question.
type Surveyed interface {
	// OnSurvey has answer called, on a goroutine of its own, for each question from then on.
	// Mpirun gets the result as a report on SurveyTopic.
	OnSurvey(answer func(question string) string)
}

// SurveyTopic is that of the answers to surveys.
const SurveyTopic = "survey"

// MaxReport bounds a report's text, which escapes may make six times as long.
const MaxReport = maxCall / 8

func (m *member) Report(topic, text string) error {
	if m.OnReport != nil {
		m.OnReport(int(m.rank), topic, text)
	}
	return nil
}

func (c *remote) Report(topic, text string) error {
	if len(text) > MaxReport {
		return fmt.Errorf("a report to mpirun has %d bytes, and may have %d", len(text), MaxReport)
	}
	return c.tell(call{Op: "report", Key: topic, Value: text})
}

func (c *remote) OnSurvey(answer func(string) string) { c.surveyed.Store(&answer) }

// answerSurvey sends a call that has no ID, and so gets no reply. Before OnSurvey it is empty.
func (c *remote) answerSurvey(question string) {
	result := call{Op: "report", Key: SurveyTopic}
	if answer := c.surveyed.Load(); answer != nil {
		result.Value = (*answer)(question)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.out.Encode(result) // listen learns if mpirun has gone
}

// Survey puts a question, which is not empty, to a rank, and reports whether that has joined. It
// never waits.
func (s *Server) Survey(rank int, question string) bool {
	send, ok := s.surveyors.Load(rank)
	if ok {
		go send.(func(string))(question)
	}
	return ok
}
