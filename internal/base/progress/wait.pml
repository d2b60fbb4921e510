/*
 * A model of wait.go for spin, with one source that arms as btl sm does. Each caller waits for one
 * event: two come from a peer in another process, and one from a thread that cancels a request.
 * Another thread polls once without waiting. The model checks that every wait ends, and the
 * invariants that wait.go gives for a Waiter: 1 in sleep, 2 in unlock, and 3 by the end of every wait.
 * internal/test/soak runs it, and expects each of these faults to be caught:
 */
#define NO_SUCCESSOR 1
#define NO_LOOK_AFTER_ARMING 2
#define WATCHER_NOT_WOKEN 3
#define RUNG_NOT_RESET 4
#define SECOND_WATCHER 5
#define FLAG_BEFORE_MESSAGE 6

#define CALLERS 3
#define CANCELLED 2 /* the caller whose event is no message */
#define NOBODY 255

mtype = { idle, polling, watching, parked };

byte fault;

/* Shared with the peer. The doorbell is edge-triggered, so many rings make one wake-up. */
bool message[CANCELLED], asleep, doorbell;

/* Guarded by the lock, so a run of statements on these alone may be one step. */
bool locked, rung, done[CALLERS], woken[CALLERS];
mtype state[CALLERS] = idle;
byte pollers, parkers, watcher = NOBODY;

inline lock() { atomic { !locked -> locked = true } }

inline unlock() { d_step { assert(parkers == 0 || pollers > 0 || watcher != NOBODY); locked = false } }

inline wake_watcher() {
	if
	:: watcher != NOBODY && !rung && fault != WATCHER_NOT_WOKEN -> rung = true; doorbell = true
	:: else
	fi
}

inline unpark(w) { parkers--; pollers++; state[w] = polling; woken[w] = true }

inline signal(w) {
	done[w] = true;
	if
	:: state[w] == watching -> wake_watcher()
	:: state[w] == parked -> unpark(w)
	:: else
	fi
}

inline look(w) {
	d_step {
		if
		:: message[w] -> message[w] = false; signal(w)
		:: else
		fi
	}
}

inline poll() { look(0); look(1) }

inline sleep() {
	if
	:: atomic {
			pollers > 1 || watcher != NOBODY && fault != SECOND_WATCHER ->
			state[me] = parked; pollers--; parkers++;
			unlock()
		};
		atomic { woken[me] -> woken[me] = false };
		lock()
	:: atomic { !(pollers > 1 || watcher != NOBODY && fault != SECOND_WATCHER) -> asleep = true };
		if
		:: (message[0] || message[1]) && fault != NO_LOOK_AFTER_ARMING
		:: else ->
			atomic {
				assert(watcher == NOBODY);
				state[me] = watching; watcher = me; pollers--;
				rung = rung && fault == RUNG_NOT_RESET;
				unlock()
			};
			atomic { doorbell -> doorbell = false };
			atomic { lock(); state[me] = polling; watcher = NOBODY; pollers++ }
		fi;
		asleep = false
	fi
}

proctype caller(byte me) {
	atomic { lock(); wake_watcher(); state[me] = polling; pollers++ };
	do
	:: done[me] -> break
	:: d_step { !done[me] -> wake_watcher() };
		poll();
		if
		:: done[me] -> break
		:: !done[me] -> sleep()
		:: atomic { !done[me] -> unlock() }; lock() /* it yields, and spins on */
		fi
	od;
	atomic {
		pollers--;
		state[me] = idle;
		if
		:: pollers == 0 && watcher == NOBODY && parkers > 0 && fault != NO_SUCCESSOR ->
			if
			:: state[0] == parked -> unpark(0)
			:: state[1] == parked -> unpark(1)
			:: state[2] == parked -> unpark(2)
			fi
		:: else
		fi;
		unlock()
	}
}

proctype peer() {
	byte w;
	do
	:: w == CANCELLED -> break
	:: atomic { w < CANCELLED -> message[w] = fault != FLAG_BEFORE_MESSAGE };
		if
		:: atomic { asleep -> asleep = false }; doorbell = true
		:: !asleep
		fi;
		d_step { message[w] = message[w] || fault == FLAG_BEFORE_MESSAGE; w++ }
	od
}

proctype canceller() { atomic { lock(); signal(CANCELLED); unlock() } }

proctype tester() {
	atomic { lock(); wake_watcher() };
	poll();
	unlock()
}

init {
	atomic {
		c_code { now.fault = atoi(getenv("FAULT")); };
		run caller(0);
		run caller(1);
		run caller(CANCELLED);
		run peer();
		run canceller();
		run tester()
	}
}
