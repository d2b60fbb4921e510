/*
 * A model of send.go and receive.go for spin: writers share a queue, one moves to a private ring,
 * and both sides sleep. A step is one of Go's atomic accesses, which are sequentially consistent,
 * except that the store which publishes a cell of a ring may take effect after the look at asleep.
 * Packets are inline, and the doorbell is left to internal/base/progress/wait.pml.
 * It holds that each writer's packets arrive once and in order, and that nobody sleeps for ever.
 * internal/test/soak runs it, and expects each of these faults to be caught:
 */
#define TURN_BEFORE_PAYLOAD 1
#define TAIL_WITHOUT_CAS 2
#define RING_WITHOUT_NOTICE 3
#define READER_DOES_NOT_LOOK_AGAIN 4
#define WRITER_DOES_NOT_LOOK_AGAIN 5
#define STARVED_BEFORE_WAITING 6
#define STARVED_CLEARED_LAST 7
#define HEAD_AFTER_WAKING 8
#define NO_LATER_LOOK 9

#define CELLS 2
#define BATCH 2 /* packets between stores of the head */
#define WRITERS 2
#define READER WRITERS
#define NOTICE 15

#define SHARED 0
#define RING 1
#define cell(q, ticket) ((q) * CELLS + (ticket) % CELLS)

byte fault, packets[WRITERS];
bool hasRing; /* for writer 0, which is busy after one packet */

byte turn[2 * CELLS], content[2 * CELLS], head[2], tail[2];
bool starved, waiting[WRITERS], asleep[WRITERS + 1];

#define wake(who) asleep[who] = false
#define sleep(who) !asleep[who]
#define hasRoom (tail[q] - head[q] < CELLS)

inline publish(value) { d_step { content[cell(q, at)] = me * 16 + value; turn[cell(q, at)] = at + 1; at = 0 } }

/* It leaves ok false if there is no room. */
inline send(value) {
	do
	:: atomic { hasRoom -> at = tail[q] };
		atomic {
			if
			:: tail[q] == at || fault == TAIL_WITHOUT_CAS -> tail[q] = at + 1; ok = true; break
			:: else -> at = 0
			fi
		}
	:: atomic { !hasRoom -> ok = false; break }
	od;
	if
	:: atomic {
			ok ->
			assert(content[cell(q, at)] == 0);
			if
			:: fault == TURN_BEFORE_PAYLOAD -> turn[cell(q, at)] = at + 1
			:: else -> content[cell(q, at)] = me * 16 + value
			fi
		};
		if
		:: d_step { q == RING -> wake(READER) }; publish(value)
		:: publish(value); wake(READER)
		fi
	:: else
	fi
}

proctype writer(byte me) {
	byte q = SHARED, sent, at;
	bool ok;
	do
	:: sent == packets[me] -> break
	:: else ->
		if /* enterRing */
		:: hasRing && me == 0 && sent > 0 && q == SHARED ->
			if
			:: fault == RING_WITHOUT_NOTICE -> q = RING
			:: else -> send(NOTICE); q = (ok -> RING : SHARED)
			fi
		:: else
		fi;
		send(sent + 1);
		if
		:: atomic { ok -> ok = false; sent++ }
		:: atomic { !ok -> asleep[me] = true }; /* Arm and awaitRoom */
			if
			:: atomic { fault == STARVED_BEFORE_WAITING -> starved = true }; waiting[me] = true
			:: atomic { fault != STARVED_BEFORE_WAITING -> waiting[me] = true }; starved = true
			fi;
			if
			:: atomic { hasRoom && fault != WRITER_DOES_NOT_LOOK_AGAIN -> asleep[me] = false }
			:: !hasRoom || fault == WRITER_DOES_NOT_LOOK_AGAIN -> sleep(me)
			fi
		fi
	od
}

inline wakeIfWaiting(w) {
	if
	:: atomic { waiting[w] -> waiting[w] = false }; wake(w)
	:: !waiting[w]
	fi
}

inline release() {
	head[q] = (fault == HEAD_AFTER_WAKING -> head[q] : next[q]);
	if
	:: starved ->
		starved = (fault == STARVED_CLEARED_LAST -> starved : false);
		wakeIfWaiting(0);
		wakeIfWaiting(1)
	:: else
	fi;
	d_step { starved = starved && fault != STARVED_CLEARED_LAST; head[q] = next[q]; q = 0 }
}

#define ready(q) (((q) == SHARED || moved) && turn[cell(q, next[q])] == next[q] + 1)

inline deliver(queue) {
	q = queue;
	value = content[cell(q, next[q])];
	content[cell(q, next[q])] = 0;
	next[q]++;
	if
	:: value % 16 == NOTICE -> moved = true
	:: else -> got[value / 16]++; assert(value % 16 == got[value / 16])
	fi;
	value = 0
}

#define due (next[q] - head[q] >= BATCH)
#define finished (got[0] == packets[0] && got[1] == packets[1])
#define looks (fault != READER_DOES_NOT_LOOK_AGAIN)

proctype reader() {
	byte q, value, next[2], got[WRITERS];
	bool moved = fault == RING_WITHOUT_NOTICE;
	do
	:: finished -> break
	:: due -> release()
	:: d_step { !due && ready(SHARED) -> deliver(SHARED) }
	:: d_step { !due && ready(RING) -> deliver(RING) }
	:: !due && !finished && !ready(SHARED) && !ready(RING) -> /* Arm */
		d_step { asleep[READER] = true; q = 0 };
		if
		:: atomic { looks && ready(SHARED) -> asleep[READER] = false }
		:: !looks || !ready(SHARED) ->
			if
			:: atomic { looks && ready(RING) -> asleep[READER] = false }
			:: !looks || !ready(RING) ->
				if
				:: sleep(READER)
				:: atomic { ready(RING) && fault != NO_LATER_LOOK -> asleep[READER] = false } /* lookAgain */
				fi
			fi
		fi
	od
}

init {
	atomic {
		c_code { now.fault = atoi(getenv("FAULT")); };
		if
		:: packets[0] = 3; packets[1] = 2
		:: packets[0] = 4; packets[1] = 1; hasRing = true
		fi;
		run writer(0);
		run writer(1);
		run reader()
	}
}
