package mpiio

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func hintsOf(text string) Hints {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	return ParseHints(func(key string) string { return values[key] })
}

func TestAggregatorsFollowTheHostsAndWindowsTheStripes(t *testing.T) {
	const mib = 1 << 20
	bySlot, byNode := func(rank int) int { return rank / 100 }, func(rank int) int { return rank % 1000 }
	for _, c := range []struct {
		hints        string
		blockSize    int64
		ranks        int
		hostOf       func(int) int
		window       int64
		count, hosts int
	}{
		{"", 4096, 4, nil, 2 * mib, 4, 1},
		{"", 4096, 100, nil, 2 * mib, 16, 1},
		{"", 4096, 400, bySlot, 2 * mib, 16, 4},
		{"", 4096, 100_000, bySlot, 2 * mib, 1000, 1000},
		{"", 16 * mib, 100_000, byNode, 16 * mib, 1000, 1000},
		{"cb_nodes=10 cb_buffer_size=1000", 4096, 100_000, byNode, 1000, 10, 10},
		{"cb_nodes=150", 4096, 101, bySlot, 2 * mib, 101, 2},
		{"cb_config_list=*:2", 4096, 100_000, bySlot, 2 * mib, 2000, 1000},
		{"cb_config_list=*:1 cb_nodes=8", 4096, 400, bySlot, 2 * mib, 4, 4},
		{"cb_config_list=*:*", 4096, 400, bySlot, 2 * mib, 400, 4},
		{"striping_unit=786432 striping_factor=48", 4096, 100_000, bySlot, 3 * mib / 2, 960, 960},
		{"cb_nodes=many cb_buffer_size=-1 cb_config_list=node7:1", 0, 3, nil, 2 * mib, 3, 1},
	} {
		got := tune(hintsOf(c.hints).over(Hints{}), c.blockSize, c.ranks, c.hostOf)
		hosts := map[int]bool{}
		for _, rank := range got.aggregators {
			host := 0
			if c.hostOf != nil {
				host = c.hostOf(rank)
			}
			hosts[host] = true
		}
		distinct := len(slices.Compact(slices.Sorted(slices.Values(got.aggregators))))
		if got.window != c.window || distinct != c.count || got.inForce.Aggregators != int64(c.count) || len(hosts) != c.hosts {
			t.Errorf("%q on %d ranks gives windows of %d, and %d aggregators on %d hosts", c.hints, c.ranks, got.window, distinct, len(hosts))
		}
	}
}

func TestHintsAreReportedAsGiven(t *testing.T) {
	got := map[string]string{}
	hintsOf("cb_config_list=*:* striping_unit=9 collective_buffering=false romio_cb_read=ENABLE").Each(func(key, value string) { got[key] = value })
	want := map[string]string{"cb_config_list": "*:*", "striping_unit": "9", "romio_cb_read": "enable", "romio_cb_write": "disable"}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyInterleavedShortPiecesAreAggregatedUnlessAHintSays(t *testing.T) {
	span := func(kind uint64, low, high int64) summary { return summary{most: kind, low: low, high: high} }
	for _, c := range []struct {
		hints string
		a, b  summary
		want  bool
	}{
		{"", span(fine, 10, 90), span(coarse, 20, 100), true},
		{"", span(fine, 10, 20), span(fine, 20, 100), false},
		{"", span(fine, 10, 20), summary{}, false},
		{"", span(coarse, 10, 90), span(coarse, 20, 100), false},
		{"romio_cb_write=enable", span(coarse, 10, 20), summary{}, true},
		{"romio_cb_write=enable", span(fine, 10, 90), summary{most: disordered}, false},
		{"romio_cb_write=disable", span(fine, 10, 90), span(fine, 20, 100), false},
		{"romio_cb_read=disable", span(fine, 10, 90), span(fine, 20, 100), true},
	} {
		all := c.b.merge(c.a)
		if got := tune(hintsOf(c.hints), 0, 2, nil).aggregates(all, true); got != c.want || all.low != 10 {
			t.Errorf("%q with %+v gives %v", c.hints, all, got)
		}
	}
}
