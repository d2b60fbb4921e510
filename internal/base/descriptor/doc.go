// Package descriptor deals with a process that has run out of file descriptors: it explains the
// error, and keeps a listener answering. It imports no other part of Covey.
package descriptor
