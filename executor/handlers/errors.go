// Package handlers builds a job.Handler from a dataflow, a script or an HTTP request.
package handlers

// KindError describes one invalid field of a [Dataflow], [Script] or [HTTP].
type KindError struct {
	// Field is the Go field name, such as "URL".
	Field string
	Rule  string
	// Missing means that the value is well formed, but the program or directory does not exist on this host.
	Missing bool
}

// Error implements error.
func (e *KindError) Error() string { return e.Field + ": " + e.Rule }

type fieldErrors []error

func (k *fieldErrors) add(field, rule string) { *k = append(*k, &KindError{Field: field, Rule: rule}) }

func (k *fieldErrors) addMissing(field, rule string) {
	*k = append(*k, &KindError{Field: field, Rule: rule, Missing: true})
}
