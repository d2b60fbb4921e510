/*
 * A model of lock.go, bias.go and LockDirect for spin. One thread earns the bias and makes direct calls,
 * which give up rather than wait; two others lock in the ordinary way. As on x86, the owner's plain
 * store waits in a buffer while its later load goes ahead. The model checks that no two threads hold the
 * lock, and that all finish. internal/test/soak runs it, and expects each of these faults to be caught:
 */
#define NO_MEMBARRIER 1
#define NO_SECOND_LOOK 2
#define REVOKER_DOES_NOT_WAIT 3
#define REVOKED_WITHOUT_CAS 4
#define CLAIM_NOT_WITHDRAWN 5

byte fault, holders;
bool held, biased; /* lock.held, and whether lock.bias is set */
bool claimed, buffered; /* bias.held in memory, and a store of 1 to it in the owner's buffer */

#define drain claimed = claimed || buffered; buffered = false

inline critical() { holders++; d_step { assert(holders == 1); holders-- } }

inline lock() {
	do
	:: atomic { !held -> held = true }; break
	:: atomic { biased -> biased = fault == REVOKED_WITHOUT_CAS };
		d_step {
			biased = biased && fault != REVOKED_WITHOUT_CAS;
			if
			:: fault != NO_MEMBARRIER -> drain
			:: else
			fi
		};
		!claimed || fault == REVOKER_DOES_NOT_WAIT;
		break
	od
}

inline release() { d_step { buffered = false; claimed = false } }

proctype owner() {
	byte calls;
	do
	:: calls == 4 -> break
	:: calls < 4 && biased -> /* lockBiased */
		calls++;
		buffered = true;
		if
		:: biased || fault == NO_SECOND_LOOK -> critical(); release()
		:: !biased && fault == CLAIM_NOT_WITHDRAWN -> d_step { drain }; break
		:: !biased && fault != CLAIM_NOT_WITHDRAWN -> release()
		fi
	:: calls < 4 && !biased ->
		calls++;
		if
		:: atomic { !held -> held = true }; critical(); held = false /* tryLock */
		:: held /* the direct call gives up */
		:: lock(); claimed = true; biased = true; critical(); release() /* grantBias */
		fi
	od
}

proctype other() { lock(); critical(); held = false }

proctype memory() {
end:	do
	:: d_step { buffered -> drain }
	od
}

init {
	atomic {
		c_code { now.fault = atoi(getenv("FAULT")); };
		run owner();
		run other();
		run other();
		run memory()
	}
}
