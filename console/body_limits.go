package console

import (
	"bytes"
	"encoding/json/jsontext"
	"net/http"
)

const (
	maxContainerLength = 25_000 // elements of one array, or members of one object
	maxNestingDepth    = 32
)

// bodyLimits bounds a request body. maxBytes alone does not bound its decoded form: "{}," decodes to a job of about 400 bytes.
type bodyLimits struct {
	maxBytes        int64
	maxElementCount int // elements of all arrays but a calendar's dates, which decode to strings and not to structs
	maxValueCount   int // values at any depth
}

var (
	defaultBodyLimits = bodyLimits{maxBytes: 1 << 20, maxElementCount: 100_000, maxValueCount: 500_000}
	jobsBodyLimits    = bodyLimits{maxBytes: 16 << 20, maxElementCount: 100_000, maxValueCount: 500_000}
	dumpBodyLimits    = bodyLimits{maxBytes: 20 << 20, maxElementCount: 150_000, maxValueCount: 1_500_000}
)

// checkComplexity requires that content is one JSON value within the limits, with no trailing whitespace. It allocates nothing
// per value, and must precede decoding.
func (limits bodyLimits) checkComplexity(content []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(content), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var isCalendarDates [maxNestingDepth + 1]bool // by depth: whether the object's current member is "dates" or "yearly"
	for valueCount, elementCount := 0, 0; ; {
		depth, kind := decoder.StackDepth(), decoder.PeekKind()
		containerKind, length := decoder.StackIndex(depth) // an object's length counts names and values
		isEnd, isName := kind == ']' || kind == '}', containerKind == '{' && length%2 == 0
		var err error
		if isName && !isEnd {
			var name jsontext.Value
			name, err = decoder.ReadValue()
			isCalendarDates[depth] = string(name) == `"dates"` || string(name) == `"yearly"`
		} else {
			_, err = decoder.ReadToken()
		}
		if err != nil {
			return newInvalidBodyError(err)
		}
		if !isEnd && !isName {
			valueCount++
			if containerKind == '{' {
				length /= 2
			} else if containerKind == '[' && !isCalendarDates[depth-1] {
				elementCount++
			}
		}
		switch {
		case decoder.StackDepth() > maxNestingDepth:
			return newTooLargeError("is nested more than %d levels deep", maxNestingDepth)
		case !isEnd && !isName && length >= maxContainerLength:
			return newTooLargeError("has an array or object of more than %d entries, at %.100q", maxContainerLength, decoder.StackPointer())
		case elementCount > limits.maxElementCount:
			return newTooLargeError("has more than %d array elements in total", limits.maxElementCount)
		case valueCount > limits.maxValueCount:
			return newTooLargeError("has more than %d JSON values", limits.maxValueCount)
		case decoder.StackDepth() == 0 && decoder.InputOffset() < int64(len(content)):
			return newBadRequestError("request body must be one JSON value, with no trailing data")
		case decoder.StackDepth() == 0:
			return nil
		}
	}
}

func newTooLargeError(format string, args ...any) error {
	return newHTTPError(http.StatusRequestEntityTooLarge, "request body "+format, args...)
}
