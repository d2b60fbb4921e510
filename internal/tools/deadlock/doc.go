// Package deadlock finds a job in which no rank can ever move, and says what each rank waits for. The
// same report serves covey status and mpirun's --timeout.
//
// This package runs in mpirun and its daemons, so it is part of the base. Package agent, below it,
// runs in each rank and answers; package threads looks at the rank's other threads for it.
//
// # How a deadlock is found
//
// A snapshot is one [State] from each rank. The [Monitor] in mpirun asks for them, through the daemons
// and each rank's PMI connection, so they do not depend on the transports. It works in four steps.
//
//  1. Once a second it asks one rank, the last that it saw move, whether a caller waits and whether the
//     rank's activity count has changed. In a healthy job that is all.
//  2. If that rank has stood still, it asks all ranks the same, twice. If any has moved, it goes back to
//     step 1 with that one.
//  3. It takes two full snapshots. For each, a rank wakes its waiters, which poll, note their call
//     sites and sleep again. The rank adds a dump of its queues, its counts of packets sent and
//     received, and whatever else could wake it.
//  4. [Analyze] compares the two. The job is deadlocked if every rank was blocked in both and did nothing
//     in between, as many packets were received as were sent, and nothing else could wake a rank.
//
// The wait-for graph plays no part in that decision. It only gives the report a cycle to show.
//
// # Why a healthy job is never taken for one
//
// Ranks answer at different times, so one snapshot proves nothing: a rank may answer, and then get a
// message from one that answers later. But the second snapshot begins after the first has ended. If no
// rank did anything between its two answers, all slept at once in the gap, and their counts are those
// of that instant. From then on only these could wake a rank, and each is ruled out:
//
//   - A message that has arrived, as one in shared memory has once it is sent. The waiters polled for
//     the second snapshot, and it would have counted as activity.
//   - A packet in a network. It would be counted as sent and not as received.
//   - The end of a fence, which comes from mpirun. Each rank says how many it has passed.
//   - The library's own work, such as a file's I/O. Whoever does any calls core's Occupy, and the rank is
//     then Busy, not Blocked.
//
// A rank that computes, polls with MPI_Test or does not answer is not Blocked either.
//
// A Go rank with no caller in MPI is Blocked if all its goroutines wait on channels and locks, and it has no
// timer. No message could wake such a rank, so the job could never finish.
//
// # When it only warns
//
// All ranks may be blocked while something that MPI cannot see may still wake one: another thread, a
// timer, a signal handler, a debugger, another job, or a message from a rank that has exited. The job
// is then stalled, but not deadlocked. If it stays so, mpirun prints the report once as a warning, with
// the reasons, and keeps looking. Wherever a rank cannot tell, it says that it may be woken.
package deadlock
