package alert

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

const (
	sendTimeout = 30 * time.Second
	// shutdownTimeout bounds the final send after the watcher's context ends.
	shutdownTimeout = 5 * time.Second
)

// outbox sends the pending alerts of one channel.
type outbox struct {
	config       *Config
	poller       *poller
	channelIndex int
	wake         retryutil.Notifier
	// throttledUntil is when the service's rate limit ends.
	throttledUntil time.Time
}

// run sends pending alerts until done is closed, and then once more. ctx must stay live for that final send.
func (o *outbox) run(ctx context.Context, done <-chan struct{}) {
	defer o.sendPending(ctx)
	for {
		select {
		case <-done:
			return
		case <-o.wake:
		}
		if !o.sendPending(ctx) {
			continue
		}
		select {
		case <-done:
			return
		case <-time.After(max(o.config.Gap, time.Until(o.throttledUntil))):
			o.wake.Notify() // retries the alerts of a failed send
		}
	}
}

// sendPending reports whether it called the channel. The alerts of a failed send stay pending.
func (o *outbox) sendPending(ctx context.Context) bool {
	alerts := o.poller.listPending(o.channelIndex)
	if len(alerts) == 0 || ctx.Err() != nil || time.Now().Before(o.throttledUntil) {
		return false
	}
	err := o.callChannel(ctx, alerts)
	if _, isPartial := errors.AsType[partialDeliveryError](err); isPartial {
		o.config.Logger.Warn("an alert did not reach all of its recipients", "error", err)
	} else if err != nil {
		o.config.Logger.Error("cannot send an alert", "alerts", len(alerts), "error", err)
		if throttled, ok := errors.AsType[throttledError](err); ok {
			o.throttledUntil = time.Now().Add(throttled.retryDelay)
		}
		return true
	}
	o.poller.markDelivered(ctx, o.channelIndex, alerts)
	return true
}

func (o *outbox) callChannel(ctx context.Context, pending []*pendingAlert) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the channel panicked: %v", cause)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	message := Message{Namespace: o.config.Namespace, Time: time.Now().UTC(), Link: o.config.Link}
	for _, p := range pending {
		message.Alerts = append(message.Alerts, p.Alert)
	}
	return o.config.Channels[o.channelIndex].Send(ctx, message)
}
