package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Misfire is the policy for ticks that are late, after downtime or a run longer than its period.
type Misfire int

// The misfire policies.
const (
	MisfireCoalesce Misfire = iota // run the latest once
	MisfireAll                     // run each, in order
	MisfireSkip                    // drop those later than Job.MisfireThreshold
)

func misfireNames() []string { return []string{"coalesce", "all", "skip"} }

// String returns coalesce, all or skip.
func (m Misfire) String() string { return formatEnum(misfireNames(), m) }

// MarshalText implements encoding.TextMarshaler.
func (m Misfire) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Misfire) UnmarshalText(text []byte) error { return parseEnum(misfireNames(), text, m) }

// Delivery is the guarantee for a run whose node crashes.
type Delivery int

// The delivery guarantees.
const (
	AtLeastOnce Delivery = iota // run it again, marked Recovered
	AtMostOnce                  // count it as abandoned
)

func deliveryNames() []string { return []string{"at-least-once", "at-most-once"} }

// String returns at-least-once or at-most-once.
func (d Delivery) String() string { return formatEnum(deliveryNames(), d) }

// MarshalText implements encoding.TextMarshaler.
func (d Delivery) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Delivery) UnmarshalText(text []byte) error { return parseEnum(deliveryNames(), text, d) }

func formatEnum[T ~int](names []string, value T) string {
	if value < 0 || int(value) >= len(names) {
		return fmt.Sprint(int(value))
	}
	return names[value]
}

func parseEnum[T ~int](names []string, text []byte, target *T) error {
	i := slices.Index(names, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
	}
	*target = T(i)
	return nil
}

// Retry repeats a run whose handler fails, with exponential backoff.
type Retry struct {
	// Max is the number of retries after the first attempt.
	Max int `json:"max,omitempty"`
	// Backoff is the first delay, which then doubles. The default is 1 s.
	Backoff time.Duration `json:"backoff_ns,omitempty"`
	// MaxBackoff caps the delay. The default is 1 min, or Backoff if that is longer.
	MaxBackoff time.Duration `json:"max_backoff_ns,omitempty"`
}

// Wait returns the backoff delay after the given attempt, counted from 1, has failed.
func (r Retry) Wait(attempt int) time.Duration {
	wait := cmp.Or(r.Backoff, time.Second)
	limit := cmp.Or(r.MaxBackoff, max(time.Minute, wait))
	for ; attempt > 1; attempt-- {
		if wait > limit/2 {
			return limit
		}
		wait *= 2
	}
	return min(wait, limit)
}
