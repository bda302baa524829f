// Package pipeline tests dependent jobs, results, pools and broadcast jobs, with real schedulers on a fake clock.
package pipeline
