package handlers

import (
	"strings"
	"unicode/utf8"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

// outputWriter appends to a run's output, with secrets redacted. It withholds the bytes that the next write may complete to a
// secret or a character, so that live output never shows the start of a secret.
type outputWriter struct {
	run     job.Run
	secrets []string
	// buffer holds publishedBytes that are kept for matching secrets, and then the withheld bytes.
	buffer         string
	publishedBytes int
}

func newOutputWriter(run job.Run, secrets []string) *outputWriter {
	return &outputWriter{run: run, secrets: secrets}
}

func (o *outputWriter) Write(p []byte) (int, error) {
	o.buffer += string(p)
	end := len(o.buffer) - textfmt.MeasurePartialSecret(o.buffer, o.secrets)
	for start := end - 1; start >= max(0, end-utf8.UTFMax); start-- {
		if utf8.RuneStart(o.buffer[start]) && !utf8.FullRuneInString(o.buffer[start:]) {
			end = start
		}
	}
	o.publish(end)
	return len(p), nil
}

// flush publishes the withheld bytes.
func (o *outputWriter) flush() { o.publish(len(o.buffer)) }

func (o *outputWriter) publish(end int) {
	if end <= o.publishedBytes {
		return
	}
	o.run.AppendOutput(textfmt.RedactRange(o.buffer, o.secrets, o.publishedBytes, end))
	o.publishedBytes = 0
	for _, secret := range o.secrets {
		o.publishedBytes = max(o.publishedBytes, min(end, len(secret)))
	}
	o.buffer = strings.Clone(o.buffer[end-o.publishedBytes:])
}
