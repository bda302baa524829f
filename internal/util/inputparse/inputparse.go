// Package inputparse parses durations, times, names and text files, so that the jobs file and the
// command line accept the same formats. Ambiguous input is rejected.
//
// Error messages omit the input, which the caller prepends.
package inputparse

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeText strips a byte order mark from data, and converts data to UTF-8 if the mark denotes UTF-16.
// Data without a mark is returned unchanged.
func DecodeText(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte("\xff\xfe")) && !bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return bytes.TrimPrefix(data, []byte("\ufeff")), nil // the transformer would copy data
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// NewTextReader is [DecodeText] for a stream.
func NewTextReader(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}
