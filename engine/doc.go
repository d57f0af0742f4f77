// Package engine is the decision layer: questions in, decisions out.
//
// A [Revision] is a loaded policy folder. A [State] pairs it with a directory
// of callers and answers a [Question]: Rego first, then grants for each object.
// A [Gate] does the same for a real request, and records the decision before
// anything can act on it.
package engine
