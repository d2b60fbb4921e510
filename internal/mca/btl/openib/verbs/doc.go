// Package verbs is the part of libibverbs and librdmacm that btl openib uses. It needs cgo and the
// build tag verbs, and loads each library when it is first needed. It imports no other part of
// Covey.
//
// No call waits for a peer. The caller keeps calls on one Port, and on what is made from it, apart.
package verbs
