// Package docs tests the manual: its links, their anchors and its Go code.
package docs
