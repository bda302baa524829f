package alert

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// Kind classifies an [Alert].
type Kind string

// The kinds of alert, most urgent first.
const (
	Unreachable Kind = "unreachable" // the cluster's state cannot be read from etcd
	Critical    Kind = "critical"    // the cluster has a fault, named by Topic
	Quarantined Kind = "quarantined" // a shard is stopped, since its runs kept dying with their node
	Stuck       Kind = "stuck"       // a handler ignores its cancellation, or has been inactive for far too long
	Overdue     Kind = "overdue"     // a tick is due and has not started
	Failing     Kind = "failing"     // a run failed after its last retry, or was abandoned
	NoUpstream  Kind = "no_upstream" // a job in DependsOn or WaitFor does not exist
	Blocked     Kind = "blocked"     // ticks wait for the repair of upstream jobs; one alert names all their jobs
	Late        Kind = "late"        // a tick was not complete at the job's Deadline
	Incomplete  Kind = "incomplete"  // the job has unresolved runs
	Overrunning Kind = "overrunning" // a run succeeded after its timeout
	Warning     Kind = "warning"     // the cluster needs attention, for the reason named by Topic
	Recovered   Kind = "recovered"   // every reported condition has cleared, and no run is unresolved
)

var kindsByUrgency = []Kind{Unreachable, Critical, Quarantined, Stuck, Overdue, Failing, NoUpstream, Blocked, Late, Incomplete, Overrunning, Warning, Recovered}

// Alert is a change in the health of one job, of the cluster, or of the connection to etcd.
type Alert struct {
	Kind Kind `json:"kind"`
	// Job is empty when the alert is about the cluster or etcd.
	Job string `json:"job,omitempty"`
	// Topic is a word such as "space" in an alert about the cluster.
	Topic string `json:"topic,omitempty"`
	// Tick is the scheduled time of the tick in a [Late] alert.
	Tick time.Time `json:"tick,omitzero"`
	// Detail names the affected shards and the cause.
	Detail string `json:"detail,omitempty"`
	// Reminder means that the condition has been announced before, and still holds.
	Reminder bool `json:"reminder,omitempty"`
	// Resent means that a previous sender raised the alert and did not record its delivery, so the channel may have it already.
	Resent bool `json:"resent,omitempty"`
}

func (a *Alert) formatSubject() string { return cmp.Or(a.Job, a.Topic, "etcd") }

func (a *Alert) formatLabel() string {
	switch {
	case a.Reminder:
		return string(a.Kind) + ", reminder"
	case a.Resent:
		return string(a.Kind) + ", possible duplicate"
	}
	return string(a.Kind)
}

// Message is a batch of alerts that a channel delivers together.
type Message struct {
	Namespace string    `json:"namespace"`
	Time      time.Time `json:"time"`
	// Alerts are ordered by kind, then by job.
	Alerts []Alert `json:"alerts"`
	// Link is [Config.Link].
	Link string `json:"link,omitempty"`
}

// Channel delivers messages. Send is never called concurrently. After an error, the message's alerts are included in the next
// one.
type Channel interface {
	Send(ctx context.Context, message Message) error
}

// ChannelFunc adapts a function to a [Channel].
type ChannelFunc func(ctx context.Context, message Message) error

// Send calls f.
func (f ChannelFunc) Send(ctx context.Context, message Message) error { return f(ctx, message) }

// Title returns a one-line summary. It always starts with "shardcron", which can serve as a DingTalk robot's keyword.
func (m Message) Title() string {
	var parts []string
	for _, kind := range kindsByUrgency {
		jobCount, name := 0, ""
		for _, a := range m.Alerts {
			switch {
			case a.Kind != kind:
			case a.Job == "":
				parts = append(parts, toSingleLine(a.formatSubject(), 80)+" "+string(kind))
			case a.Job != name: // a job has one Late alert for each tick
				jobCount, name = jobCount+1, a.Job
			}
		}
		if jobCount > 1 {
			name = fmt.Sprintf("%d jobs", jobCount)
		}
		if jobCount > 0 {
			parts = append(parts, toSingleLine(name, 80)+" "+string(kind))
		}
	}
	return "shardcron " + toSingleLine(m.Namespace, 80) + ": " + strings.Join(parts, ", ")
}

// formatText returns the title, as many alerts as fit in maxBytes after escaping, and the link.
func (m Message) formatText(maxBytes int, escape func(string) string) string {
	const omittedCountBytes = 32
	var text strings.Builder
	text.WriteString(escape(m.Title()))
	link := ""
	if m.Link != "" {
		link = "\n" + escape(m.Link)
	}
	for i, a := range m.Alerts {
		line := "\n[" + a.formatLabel() + "] " + toSingleLine(a.formatSubject(), 200)
		if a.Detail != "" {
			line += ": " + toSingleLine(a.Detail, 400)
		}
		line = escape(line)
		if text.Len()+len(line)+omittedCountBytes+len(link) > maxBytes {
			fmt.Fprintf(&text, "\n… and %d more", len(m.Alerts)-i)
			break
		}
		text.WriteString(line)
	}
	return text.String() + link
}

// toSingleLine returns valid UTF-8 of at most maxBytes, with each run of white space and control characters replaced by one space.
func toSingleLine(text string, maxBytes int) string {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(textfmt.Truncate(text, maxBytes, "…"), isSeparator), " ")
}

func escapeNothing(text string) string { return text }
