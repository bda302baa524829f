// Package jsontext encodes JSON whose size is limited: etcd records and chat messages.
package jsontext

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// options are those of encoding/json, whose bytes are stored and hashed, without the HTML escapes
// that make <, > and & six bytes each: the size limits allow only for text that doubles.
var options = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))

// Encode returns a validated record as JSON. Only a time outside the years 0 to 9999 has no JSON
// form, and validation rejects those.
func Encode[T any](record T) []byte {
	data, _ := Marshal(record)
	return data
}

// Marshal returns value as JSON.
func Marshal[T any](value T) ([]byte, error) { return json.Marshal(value, options) }
