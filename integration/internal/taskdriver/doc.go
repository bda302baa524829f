// Package taskdriver sends random commands to a task queue, records their results, and verifies the queue with package check.
// The simulation and the chaos tests share it.
package taskdriver
