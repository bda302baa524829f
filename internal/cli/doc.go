// Package cli implements the shardcron command. It translates arguments into Client and Scheduler
// calls, and formats their results as text or JSON. It contains no scheduling logic.
//
// Invariants:
//   - Results go to standard output; hints, progress and errors go to standard error.
//   - All text passes through a printer, which escapes terminal control characters.
//   - The exit code is 0 only if the requested operation succeeded.
//   - Configuration is also read from SHARDCRON_* variables, which scripts do not inherit.
//   - No secret appears in help or in an error message.
package cli
