//go:build !linux

package cli

import "errors"

func runAsInit() (exitCode int, err error) {
	return 0, errors.New("shardcron can be PID 1 only on Linux")
}
