package request_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
)

func newJoins(t *testing.T) *request.Joins {
	engine, err := progress.New(progress.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	return &request.Joins{Engine: engine}
}

func complete(joins *request.Joins, r *request.Request, err error) {
	joins.Engine.Lock()
	defer joins.Engine.Unlock()
	r.Fail(err)
}

var errFailed = errors.New("it failed")

func TestRefIsStaleOnceItsRequestIsReused(t *testing.T) {
	joins := newJoins(t)
	var old request.Ref
	for range 5 { // the generation wraps
		r := joins.Pending()
		ref := r.Ref()
		if _, err := old.Wait(); !errors.Is(err, request.ErrStale) || old.Cancel() == nil || old.Free() == nil {
			t.Fatalf("a stale Ref reached the next use of its request: %v", err)
		}
		<-old.Done()
		go complete(joins, r, errFailed)
		if _, err := ref.Wait(); !errors.Is(err, errFailed) {
			t.Fatalf("the wait gave %v", err)
		}
		old = ref
	}
}

func TestFreedRequestIsRecycledOnlyOnceItCompletes(t *testing.T) {
	joins := newJoins(t)
	r, called := joins.Pending(), false
	r.Ref().OnCompletion(func() { called = true })
	if err := r.Ref().Free(); err != nil || joins.Pending() == r {
		t.Fatalf("Free gave %v, or recycled a request in flight", err)
	}
	complete(joins, r, nil)
	if !called || joins.Pending() != r {
		t.Errorf("the callback ran: %v; the request should be free again", called)
	}
}

func TestJoinHasTheFirstStatusAndEitherError(t *testing.T) {
	joins := newJoins(t)
	second := joins.Pending()
	both := joins.Both(joins.Completed(request.Status{Bytes: 7}), second).Ref()
	done := both.Done()
	if finished, _, _ := both.Peek(); finished {
		t.Fatal("it completed before its second part")
	}
	complete(joins, second, errFailed)
	<-done
	if status, err := both.Wait(); status.Bytes != 7 || !errors.Is(err, errFailed) {
		t.Errorf("it gave %+v, %v", status, err)
	}
}

func TestCollectReportsWhatItsGoalAsksFor(t *testing.T) {
	for _, c := range []struct {
		goal     request.Goal
		how      request.How
		reported []int
		left     int
		before   request.Counts
	}{
		{request.Any, request.Wait, []int{2}, 2, request.Counts{Live: 2, Done: 1}},
		{request.Some, request.Test, []int{2, 3}, 1, request.Counts{Live: 3, Done: 2}},
		{request.Some, request.Peek, []int{2, 3}, 3, request.Counts{Live: 3, Done: 2}},
		{request.All, request.Test, nil, 3, request.Counts{Live: 3, Done: 2}},
	} {
		joins := newJoins(t)
		refs := []request.Ref{{}, joins.Pending().Ref(), joins.Completed(request.Empty).Ref(), joins.Completed(request.Empty).Ref()}
		set := request.Set{Len: len(refs), At: func(i int) request.Ref { return refs[i] }, Skip: func(i int, _ *progress.Engine) int { return i }}
		var reported []int
		before, err := set.Collect(c.goal, c.how, func(i int, _ request.Status, _ error) { reported = append(reported, i) })
		after, _ := set.Collect(request.All, request.Peek, nil)
		if err != nil || before != c.before || !slices.Equal(reported, c.reported) || after.Live != c.left {
			t.Errorf("%+v: it reported %v of %+v and left %d, with error %v", c, reported, before, after.Live, err)
		}
	}
}
