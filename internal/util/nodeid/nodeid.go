// Package nodeid formats and matches node ids. An id is the node's name, a dash and a UUID; a short id ends
// with the UUID's first group.
package nodeid

import "github.com/google/uuid"

// The lengths of the part of an id after its name, and after its short id. Both parts begin with a dash.
const (
	NameSuffixLength  = len("-00000000-0000-0000-0000-000000000000")
	ShortSuffixLength = len("-0000-0000-0000-000000000000")
)

// New returns an id that no other node has.
func New(name string) string { return name + "-" + uuid.NewString() }

// Shorten returns the short form of an id.
func Shorten(id string) string { return trimSuffix(id, ShortSuffixLength) }

// Matches reports whether text is the id, the short id or the name.
func Matches(id, text string) bool {
	return text == id || text == Shorten(id) || text == trimSuffix(id, NameSuffixLength)
}

func trimSuffix(id string, suffixLength int) string {
	if len(id) < NameSuffixLength || uuid.Validate(id[len(id)-NameSuffixLength+1:]) != nil {
		return id
	}
	return id[:len(id)-suffixLength]
}
