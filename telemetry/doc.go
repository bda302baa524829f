// Package telemetry exports a scheduler's state to monitoring systems: [Metrics] to Prometheus, [Tracing] to
// OpenTelemetry, and [Health] and [Readiness] to HTTP probes. The subpackage alert sends alerts without Prometheus.
//
// Invariants:
//   - The number of series has a bound that does not depend on jobs, shards, nodes or time.
//   - Nothing is registered globally, no port is opened, and no goroutine outlives a scrape.
//   - A scrape reads etcd on the leader only, and then through a cache.
package telemetry
