/*
 * A model of one agreement of agree.go and mailbox.go for spin. Ranks start in any order, and all but one may die at any
 * moment. Each survivor hears of each death in its own time, and until then may still get the dead rank's
 * messages. The model checks that in the end all survivors have decided, on the same value, and that it has
 * the contribution of each. internal/test/soak runs it, and expects each of these faults to be caught:
 */
#define DECISION_NOT_HANDED_UP 1
#define CONTRIBUTION_NOT_REPEATED 2
#define LISTENS_TO_THE_DEAD 3
#define ROOT_IGNORES_ORPHANS 4
#define LATE_CHILD_NOT_ANSWERED 5
#define MAILBOX_DECISION_NOT_HANDED_UP 6

#ifndef N
#define N 4
#endif
#ifndef DEATHS
#define DEATHS (N - 1)
#endif
#define NONE 255
#define BIT(r) (1 << (r))
#define HAS(set, r) ((set) >> (r) & 1)

/* A set of ranks is a mask, and a value is the set of those that have contributed to it. The mailboxes decide FULL. */
#define FULL 255
byte fault, dead, deaths, started, reported;
bool mailboxes;             /* the ranks have them */
byte begun, joined, untold; /* joined holds the ranks that have ever begun */
byte gone[N], heard[N], gathered[N], decided[N];
byte contribution[N * N], decision[N * N]; /* on their way, by sender and receiver */
hidden byte k, up, root, old, mine, waits;

/* The inlines act for rank r, about rank p. This one sets up to the parent of a rank, as rank viewer sees the tree. */
inline parentOf(rank, viewer) {
	root = 0;
	do
	:: HAS(gone[viewer], root) -> root++
	:: else -> break
	od;
	up = rank;
	do
	:: up == 0 -> up = (rank == root -> NONE : root); break
	:: else -> up = (up - 1) / 2;
		if
		:: !HAS(gone[viewer], up) -> break
		:: else
		fi
	od
}

#define send(messages, from, to, value) messages[from * N + to] = (HAS(dead, to) -> 0 : value)

inline decide(from, value) {
	decided[r] = value;
	for (k : 0 .. N - 1) {
		if
		:: k != r && k != from && !HAS(gone[r], k) ->
			parentOf(r, r); mine = up;
			parentOf(k, r);
			if
			:: up == r || mine == k || HAS(heard[r], k) -> send(decision, r, k, decided[r])
			:: else
			fi
		:: else
		fi
	}
	heard[r] = 0; gathered[r] = 0; reported = reported & ~BIT(r)
}

inline advance() {
	waits = !HAS(started, r) || decided[r] || HAS(reported | begun, r);
	for (k : 0 .. N - 1) {
		if
		:: !HAS(gone[r], k) && !HAS(heard[r], k) && (fault != ROOT_IGNORES_ORPHANS || k > 2 * r) ->
			parentOf(k, r);
			waits = waits || up == r
		:: else
		fi
	}
	parentOf(r, r);
	if
	:: waits
	:: !waits && up == NONE -> decide(NONE, gathered[r])
	:: else -> reported = reported | BIT(r); send(contribution, r, up, gathered[r])
	fi
}

inline learn() {
	parentOf(r, r); old = up;
	gone[r] = gone[r] | BIT(p);
	if
	:: fault != LISTENS_TO_THE_DEAD -> contribution[p * N + r] = 0; decision[p * N + r] = 0
	:: else
	fi;
	parentOf(r, r);
	if
	:: up != old && fault != CONTRIBUTION_NOT_REPEATED -> reported = reported & ~BIT(r)
	:: else
	fi;
	if
	:: up != old && up != NONE && decided[r] && fault != DECISION_NOT_HANDED_UP -> send(decision, r, up, decided[r])
	:: up == old && up != NONE && HAS(untold, r) && fault != MAILBOX_DECISION_NOT_HANDED_UP -> send(decision, r, up, decided[r])
	:: else
	fi;
	begun = begun & ~BIT(r); untold = untold & ~BIT(r);
	advance()
}

inline start() {
	started = started | BIT(r); gathered[r] = gathered[r] | BIT(r);
	if
	:: mailboxes && !gone[r] && !heard[r] -> begun = begun | BIT(r); joined = joined | BIT(r)
	:: else
	fi;
	advance()
}

/* The rounds are left out. A rank can finish them once all have begun, and must unless it hears of a death. */
inline finish() {
	decided[r] = FULL; gathered[r] = 0; begun = begun & ~BIT(r); untold = untold | BIT(r)
}

inline onContribution() {
	if
	:: decided[r] && fault != LATE_CHILD_NOT_ANSWERED -> send(decision, r, p, decided[r])
	:: !decided[r] -> gathered[r] = gathered[r] | contribution[p * N + r]; heard[r] = heard[r] | BIT(p); advance()
	:: else
	fi;
	contribution[p * N + r] = 0
}

inline onDecision() {
	if
	:: !decided[r] && HAS(started, r) -> decide(p, decision[p * N + r])
	:: else
	fi;
	decision[p * N + r] = 0
}

inline die() {
	dead = dead | BIT(r); deaths++;
	started = started & ~BIT(r); reported = reported & ~BIT(r);
	begun = begun & ~BIT(r); untold = untold & ~BIT(r);
	gone[r] = 0; heard[r] = 0; gathered[r] = 0; decided[r] = 0;
	for (k : 0 .. N - 1) { contribution[k * N + r] = 0; decision[k * N + r] = 0 }
	skip
}

/* All that rank r does about rank p. */
proctype link(byte r; byte p) {
end:	do
	:: d_step { contribution[p * N + r] && !HAS(begun, r) -> onContribution() }
	:: d_step { decision[p * N + r] && !HAS(begun, r) -> onDecision() }
	:: d_step { !HAS(dead, r) && HAS(dead, p) && !HAS(gone[r], p) -> learn(); skip }
	:: d_step { r == p && !HAS(dead | started, r) -> start(); skip }
	:: d_step { r == p && HAS(begun, r) && joined == BIT(N) - 1 -> finish() }
	od
}

/* A death is always possible, so it must not keep the end from being seen: its process may stop. */
proctype killer() {
	byte r;
	do
	:: atomic {
		deaths < DEATHS;
		select (r : 0 .. N - 1);
		if
		:: d_step { !HAS(dead, r) -> die() }
		:: else
		fi;
		r = 0
	}
	:: break
	od
}

init {
	byte i;
	atomic {
		c_code { now.fault = atoi(getenv("FAULT")); };
		if
		:: mailboxes = true
		:: skip
		fi;
		for (i : 0 .. N * N - 1) { run link(i / N, i % N) }
		run killer()
	}
	timeout;
	d_step {
		mine = 0;
		for (k : 0 .. N - 1) {
			if
			:: !HAS(dead, k) -> assert(HAS(decided[k], k) && (mine == 0 || mine == decided[k])); mine = decided[k]
			:: else
			fi
		}
		skip
	}
}
