package importer

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

const (
	// maxXMLNodes bounds the parser's memory, which it allocates for all of a tag's attributes before they can be counted.
	maxXMLNodes = 400_000
	maxXMLDepth = 64
)

var xmlEncodingPattern = regexp.MustCompile(`^<\?xml[^>]{0,100}\sencoding\s*=\s*["']([\w.-]+)`)

// xmlElement is an element of an XML document.
type xmlElement struct {
	name       xml.Name
	attributes []xml.Attr
	children   []*xmlElement
	// text is the element's own character data, without surrounding white space.
	text string
	line int
	// isTaken means that takeChild has returned the element.
	isTaken bool
}

// transcodeXML converts data from the encoding in its XML declaration, unless it is valid UTF-8. It returns other data
// unchanged, for decodeFile to decode or reject.
func transcodeXML(data []byte) []byte {
	match := xmlEncodingPattern.FindSubmatch(data)
	if match == nil || utf8.Valid(data) {
		return data
	}
	if encoding, err := htmlindex.Get(string(match[1])); err == nil {
		if decoded, err := encoding.NewDecoder().Bytes(data); err == nil {
			return decoded
		}
	}
	return data
}

// parseXML returns the root element. It expands no entity but XML's own, and reads no other file.
func (c *converter) parseXML(source string) (*xmlElement, error) {
	if strings.Count(source, "<")-strings.Count(source, "</")+strings.Count(source, "=") > maxXMLNodes {
		return nil, sourcePosition{file: c.path}.errorf("has more elements and attributes than the limit of %d", maxXMLNodes)
	}
	decoder := xml.NewDecoder(strings.NewReader(source))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // source is UTF-8
	document := &xmlElement{}
	// texts[i] collects the character data of open[i].
	open, texts := []*xmlElement{document}, make([][]byte, maxXMLDepth+1)
	for {
		line, _ := decoder.InputPos()
		position, depth := sourcePosition{c.path, line}, len(open)-1
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if syntaxErr, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, c.newFormatError(syntaxErr.Line, "not valid XML: %s", replaceNonPrintable(textfmt.Abbreviate(syntaxErr.Msg)))
		} else if err != nil {
			return nil, c.newFormatError(line, "not valid XML: %s", textfmt.Abbreviate(err.Error()))
		}
		switch token := token.(type) {
		case xml.Directive:
			if bytes.Contains(token, []byte("<!ENTITY")) {
				return nil, position.errorf("declares an XML entity, which is not expanded; write its value in its place")
			}
		case xml.StartElement:
			if depth == maxXMLDepth {
				return nil, position.errorf("elements are nested deeper than the limit of %d", maxXMLDepth)
			}
			element := &xmlElement{name: token.Name, attributes: token.Attr, line: line}
			open[depth].children = append(open[depth].children, element)
			open, texts[depth+1] = append(open, element), texts[depth+1][:0]
		case xml.CharData:
			texts[depth] = append(texts[depth], token...)
		case xml.EndElement:
			open[depth].text = string(bytes.TrimSpace(texts[depth]))
			if open[depth].hasOversizedValue() {
				return nil, position.errorf("a value is longer than the limit of %d KiB", maxValueBytes>>10)
			}
			open = open[:depth]
		}
	}
	if len(document.children) != 1 || len(bytes.TrimSpace(texts[0])) > 0 {
		return nil, c.newFormatError(0, "not valid XML: it needs exactly one root element, and no text outside it")
	}
	return document.children[0], nil
}

func (e *xmlElement) hasOversizedValue() bool {
	for _, attribute := range e.attributes {
		if len(attribute.Name.Local)+len(attribute.Value) > maxValueBytes {
			return true
		}
	}
	return len(e.text) > maxValueBytes
}

// getAttribute returns the value of the attribute without a namespace, or "".
func (e *xmlElement) getAttribute(name string) string {
	for _, attribute := range e.attributes {
		if attribute.Name == (xml.Name{Local: name}) {
			return attribute.Value
		}
	}
	return ""
}

// takeChild returns the first child with the local name, or an empty element.
func (e *xmlElement) takeChild(name string) *xmlElement {
	for _, child := range e.children {
		if child.name.Local == name {
			child.isTaken = true
			return child
		}
	}
	return &xmlElement{line: e.line}
}

// walkDescendants yields the elements below e in document order.
func (e *xmlElement) walkDescendants() iter.Seq[*xmlElement] {
	return func(yield func(*xmlElement) bool) { e.yieldDescendants(yield) }
}

func (e *xmlElement) yieldDescendants(yield func(*xmlElement) bool) bool {
	for _, child := range e.children {
		if !yield(child) || !child.yieldDescendants(yield) {
			return false
		}
	}
	return true
}
