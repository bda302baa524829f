package console

import (
	"bytes"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gorilla/schema"
)

// querySyntaxByKind describes the accepted values of each kind of query field other than a string.
var querySyntaxByKind = map[reflect.Kind]string{
	reflect.Int: "an integer", reflect.Int64: "an integer", reflect.Bool: "true or false",
	reflect.Struct: "a time such as 2027-01-31T09:00:00Z, with any + written as %2B",
}

// decodeQuery sets the fields of input by their JSON names. It rejects unknown and repeated parameters,
// because a mistyped filter would otherwise select everything.
func decodeQuery[In any](query url.Values, input *In) error {
	fieldTypes := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[In]()) {
		if name := getJSONName(field); name != "" {
			fieldTypes[name] = field.Type
		}
	}
	decoder := schema.NewDecoder()
	decoder.SetAliasTag("json")
	decoder.ZeroEmpty(true) // keeps empty strings in a slice, so that they are validated
	for name, values := range query {
		valueType, found := fieldTypes[name]
		if !found {
			return newBadRequestError("unknown query parameter %.40q; expected one of %q", name, slices.Sorted(maps.Keys(fieldTypes)))
		}
		isSlice := valueType.Kind() == reflect.Slice
		if len(values) > 1 && !isSlice {
			return newBadRequestError("query parameter %s is given more than once", name)
		}
		if isSlice || valueType.Kind() == reflect.Pointer {
			valueType = valueType.Elem()
		}
		// The decoder accepts HTML form conventions that the API does not: with them, "shard=" would select shard 0.
		isFormValue := func(value string) bool {
			return value == "" || value == "on" || isSlice && strings.Contains(value, ",")
		}
		syntax := querySyntaxByKind[valueType.Kind()]
		if decoder.Decode(input, url.Values{name: values}) != nil || syntax != "" && slices.ContainsFunc(values, isFormValue) {
			return newBadRequestError("query parameter %s=%.40q must be %s", name, strings.Join(values, " "), syntax)
		}
	}
	return nil
}

func getJSONName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// decodeBody decodes exactly one JSON value within limits into input. An empty body leaves input unchanged.
func decodeBody(r *http.Request, limits bodyLimits, input any) error {
	content, err := readBody(r, limits.maxBytes)
	if err != nil {
		return err
	}
	if !utf8.Valid(content) {
		return newBadRequestError("request body must be JSON in UTF-8")
	}
	if content = bytes.Trim(bytes.TrimPrefix(content, []byte("\uFEFF")), " \t\r\n"); len(content) == 0 {
		return nil
	}
	if err := limits.checkComplexity(content); err != nil {
		return err
	}
	if raw, isRaw := input.(*json.RawMessage); isRaw {
		*raw = content // decoding would only copy it
		return nil
	}
	if err := jsonv2.Unmarshal(content, input, json.DefaultOptionsV1(), jsonv2.RejectUnknownMembers(true)); err != nil {
		return newInvalidBodyError(err)
	}
	return nil
}

// readBody reads nothing if Content-Length exceeds maxBytes.
func readBody(r *http.Request, maxBytes int64) (content []byte, err error) {
	switch {
	case r.ContentLength <= 0: // unknown, as with a chunked or decompressed body
		content, err = io.ReadAll(io.LimitReader(r.Body, maxBytes+1))
	case r.ContentLength <= maxBytes:
		content = make([]byte, r.ContentLength) // io.ReadAll would allocate twice as much
		_, err = io.ReadFull(r.Body, content)
	}
	if max(r.ContentLength, int64(len(content))) > maxBytes {
		return nil, newTooLargeError("is larger than %d MiB", maxBytes>>20)
	} else if err != nil {
		return nil, newBadRequestError("read request body: %v", err)
	}
	return content, nil
}

func newInvalidBodyError(err error) error {
	return newBadRequestError("invalid request body: %.500s", strings.TrimPrefix(strings.TrimPrefix(err.Error(), "json: "), "jsontext: "))
}
