// Package telemetry tests metrics, traces, health checks, alerts and history together, against a real
// etcd, an SMTP server and a node in a separate process.
package telemetry
