package handlers

import (
	"bytes"
	"regexp"
	"strconv"
)

const (
	progressPrefix       = "shardcron:progress "
	maxProgressLineBytes = 80
)

var progressLinePattern = regexp.MustCompile(`^` + progressPrefix + `(\d{1,18})(?: (\d{1,18}))?\r?\n?$`)

// progressFilter passes a script's progress lines to Run.SetProgress, and all else to output.
type progressFilter struct {
	output *outputWriter
	// partialLine is an unterminated line that may become a progress line.
	partialLine []byte
	// isMidLine means that the start of the current line has been written to output.
	isMidLine bool
}

func (f *progressFilter) Write(p []byte) (int, error) {
	data := append(f.partialLine, p...) //nolint:gocritic // partialLine is reset next
	f.partialLine = nil
	text := make([]byte, 0, len(data))
	for line := range bytes.Lines(data) {
		isTerminated, prefixLength := line[len(line)-1] == '\n', min(len(line), len(progressPrefix))
		isCandidate := !f.isMidLine && len(line) <= maxProgressLineBytes && string(line[:prefixLength]) == progressPrefix[:prefixLength]
		if isCandidate && !isTerminated {
			f.partialLine = bytes.Clone(line)
		} else if !isCandidate || !f.reportProgress(line) {
			text, f.isMidLine = append(text, line...), !isTerminated
		}
	}
	_, err := f.output.Write(text)
	return len(p), err
}

// reportProgress calls Run.SetProgress and returns true if line is a progress line.
func (f *progressFilter) reportProgress(line []byte) bool {
	match := progressLinePattern.FindSubmatch(line)
	if match == nil {
		return false
	}
	done, _ := strconv.ParseInt(string(match[1]), 10, 64)  // 18 digits fit
	total, _ := strconv.ParseInt(string(match[2]), 10, 64) // zero if it is absent
	f.output.run.SetProgress(done, total)
	return true
}

// flush ends the last line.
func (f *progressFilter) flush() {
	if !f.reportProgress(f.partialLine) {
		_, _ = f.output.Write(f.partialLine) // never fails
	}
	f.output.flush()
}
