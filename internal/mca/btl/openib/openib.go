// Package openib is the transport over InfiniBand and RoCE. It needs cgo and the build tag verbs;
// in any other build it declines.
//
// A rank opens several ports (port.go). When it first reaches a peer it tries them in turn (peer.go), until
// a connection manager (cpc.go) has made a reliable connection.
// Packets are copied through registered buffers (send.go) into a receive queue
// that a port's connections share (poll.go). Long messages are read or written in place (remote.go).
package openib

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

var (
	ifInclude = &param.Param{
		Name: "btl_openib_if_include", Type: param.String, Level: param.UserBasic,
		Help: "Devices or ports to choose from, such as mlx5_0 or mlx5_0:1, separated by commas. A rank tries them in this order, and by default the fastest first.",
	}
	ifExclude = &param.Param{
		Name: "btl_openib_if_exclude", Type: param.String, Level: param.UserBasic,
		Help: "Devices or ports not to use, separated by commas.",
	}
	maxPorts = &param.Param{
		Name: "btl_openib_max_btls", Type: param.Int, Default: "4", Min: -1, Max: 255, Level: param.UserAll,
		Help: "The most ports that a rank opens, to find one that reaches each peer. 0 or -1 means all.",
	}
	partition = &param.Param{
		Name: "btl_openib_pkey", Type: param.String, Default: "0", Level: param.UserDetail,
		Check: func(text string) error { _, err := parsePartition(text); return err },
		Help:  "The InfiniBand partition's key, such as 0x8001. With 0, a port uses the first of which it is a full member.",
	}
	serviceLevel = &param.Param{
		Name: "btl_openib_ib_service_level", Type: param.Size, Default: "0", Max: 15, Level: param.UserDetail,
		Help: "The InfiniBand service level of the packets.",
	}
	trafficClass = &param.Param{
		Name: "btl_openib_traffic_class", Type: param.Int, Default: "-1", Min: -1, Max: 255, Level: param.UserDetail,
		Help: "The traffic class of RoCE's packets: 4 times the DSCP, plus the ECN bits. With -1, rdmacm takes the host's default and udcm 0.",
	}
	gidIndex = &param.Param{
		Name: "btl_openib_gid_index", Type: param.Int, Default: "-1", Min: -1, Max: 255, Level: param.UserDetail,
		Help: "Which of the port's addresses to use. With -1, RoCE v2 and IPv4 are preferred.",
	}
	cpcInclude = &param.Param{
		Name: "btl_openib_cpc_include", Type: param.String, Level: param.UserDetail, Check: checkManagers,
		Help: "Connection managers to choose from (rdmacm, udcm), separated by commas. Empty means all.",
	}
	cpcExclude = &param.Param{
		Name: "btl_openib_cpc_exclude", Type: param.String, Level: param.UserDetail, Check: checkManagers,
		Help: "Connection managers not to use, separated by commas.",
	}
	connectTimeout = &param.Param{
		Name: "btl_openib_connect_timeout", Type: param.Size, Default: "30", Min: 1, Max: 1 << 20, Level: param.UserAll,
		Help: "Seconds after which a peer that has not answered on any port is left to the next transport.",
	}
	ackTimeout = &param.Param{
		Name: "btl_openib_ib_timeout", Type: param.Size, Default: "18", Min: 1, Max: 31, Level: param.TunerDetail,
		Help: "The device sends a packet again after 4.096 microseconds times 2 to this power. After 6 retries the peer is lost.",
	}
	eagerLimit = &param.Param{
		Name: "btl_openib_eager_limit", Type: param.Size, Default: "64k", Max: 1 << 30, Level: param.TunerBasic,
		Help: "The longest message that is sent before its receive is posted. A quarter of pml_ob1_eager_credit caps it.",
	}
	maxSendSize = &param.Param{
		Name: "btl_openib_max_send_size", Type: param.Size, Default: "16k", Min: 1 << 10, Max: 1 << 20, Level: param.TunerBasic,
		Help: "The longest packet, and so the size of each registered buffer.",
	}
	receiveBuffers = &param.Param{
		Name: "btl_openib_receive_buffers", Type: param.Size, Default: "256", Min: 2, Max: 1 << 14, Level: param.TunerBasic,
		Help: "Buffers in the receive queue that all of a rank's peers share. With many peers it grows to four times this.",
	}
	minRDMASize = &param.Param{
		Name: "btl_openib_min_rdma_size", Type: param.Size, Default: "256k", Max: 1 << 30, Level: param.TunerBasic,
		Help: "The shortest message that is registered and read in place, rather than copied. 0 means none.",
	}
	cacheSize = &param.Param{
		Name: "btl_openib_cache_size", Type: param.Size, Default: "1g", Max: math.MaxInt, Level: param.TunerBasic,
		Help: "Bytes of long messages' buffers that a rank keeps registered for later messages. A quarter of ulimit -l caps it.",
	}
	maxRDMASize = &param.Param{
		Name: "btl_openib_max_rdma_size", Type: param.Size, Default: "16m", Min: 1 << 10, Max: 1 << 30, Level: param.TunerDetail,
		Help: "The most that one RDMA read or write moves.",
	}
)

// Component describes the transport.
var Component = &btl.Component{
	Component: param.Component{Name: "openib", Check: check, Params: []*param.Param{
		ifInclude, ifExclude, maxPorts, partition, serviceLevel, trafficClass, gidIndex, cpcInclude, cpcExclude, connectTimeout, ackTimeout,
		eagerLimit, maxSendSize, receiveBuffers, minRDMASize, cacheSize, maxRDMASize,
	}},
	Range:       btl.Network,
	Exclusivity: 1024,
	Open:        open,
}

func parsePartition(text string) (uint16, error) {
	key, err := strconv.ParseUint(text, 0, 16)
	if err != nil {
		return 0, errors.New("it must be a key from 0 to 0xffff")
	}
	return uint16(key), nil
}

func checkManagers(text string) error {
	for _, name := range param.List(strings.ToLower(text)) {
		if name != "rdmacm" && name != "udcm" {
			return fmt.Errorf("there is no connection manager %q (there are: rdmacm, udcm)", name)
		}
	}
	return nil
}

// allowed reports whether a pair of lists lets through a thing that has these names.
func allowed(params *param.Registry, include, exclude *param.Param, names ...string) bool {
	lists := func(p *param.Param) bool {
		return slices.ContainsFunc(param.List(params.Text(p)), func(item string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, item) })
		})
	}
	return (len(param.List(params.Text(include))) == 0 || lists(include)) && !lists(exclude)
}
