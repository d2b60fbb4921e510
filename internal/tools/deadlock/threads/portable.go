//go:build !linux || portable

package threads

import "time"

// SeesTimers reports false: a timer may always be due.
func SeesTimers() bool { return false }

func timerDue(horizon time.Duration, look func() (active bool)) bool { return !look() && horizon > 0 }

func hasForeignThread() bool { return false }

// Own returns 0, since threads cannot be told apart.
func Own() int { return 0 }

// Debugged cannot tell.
func Debugged() bool { return false }
