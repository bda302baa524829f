// Package tasks tests task queues, with real schedulers on a fake clock.
package tasks
