// Package errutil builds errors that match a sentinel without including its text.
package errutil

import "fmt"

type classifiedError struct{ sentinel, cause error }

func (e classifiedError) Error() string   { return e.cause.Error() }
func (e classifiedError) Unwrap() []error { return []error{e.sentinel, e.cause} }

// Errorf is [fmt.Errorf], and the result also matches sentinel in errors.Is.
func Errorf(sentinel error, format string, args ...any) error {
	return classifiedError{sentinel, fmt.Errorf(format, args...)}
}
