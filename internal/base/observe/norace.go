//go:build !race

package observe

type handover struct{}

func (*handover) take() {}
func (*handover) give() {}
