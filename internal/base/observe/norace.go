//go:build !race

package observe

type raceSync struct{}

func (*raceSync) acquire() {}
func (*raceSync) release() {}
