// Package job holds the types that users touch: jobs and their validation, runs, outcomes, events and
// the Client's options. The root package re-exports them. It does no I/O and reads no clock.
package job
